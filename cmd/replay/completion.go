package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

func init() {
	register(command{99, "completion", "Print a shell's completions.", &completionCommand{}})
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

const bashCompletion = `_replay() {
  local word=${COMP_WORDS[COMP_CWORD]} words=
  if [ "$COMP_CWORD" = 1 ]; then words='%s'; fi
  if [[ $word == -* ]]; then
    case ${COMP_WORDS[1]} in
%s    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _replay replay
`

func (c *completionCommand) Run(ctx *kong.Context) error {
	var names []string
	var cases, fish strings.Builder
	for _, node := range ctx.Model.Children {
		names = append(names, node.Name)
		fmt.Fprintf(&fish, "complete -c replay -n __fish_use_subcommand -f -a %s\n", node.Name)
		var flags []string
		for _, flag := range node.Flags {
			if !flag.Hidden {
				flags = append(flags, "--"+flag.Name)
				fmt.Fprintf(&fish, "complete -c replay -n '__fish_seen_subcommand_from %s' -l %s\n", node.Name, flag.Name)
			}
		}
		fmt.Fprintf(&cases, "      %s) words='%s' ;;\n", node.Name, strings.Join(flags, " "))
	}
	if c.Shell == "fish" {
		fmt.Fprint(stdout, fish.String())
		return nil
	}
	if c.Shell == "zsh" {
		fmt.Fprintln(stdout, "autoload -U +X bashcompinit && bashcompinit")
	}
	fmt.Fprintf(stdout, bashCompletion, strings.Join(names, " "), cases.String())
	return nil
}
