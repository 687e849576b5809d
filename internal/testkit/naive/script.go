package naive

import (
	"fmt"
	"strings"
)

// Script builds a text trace from one string for each rank. Calls are
// separated by semicolons and written as "send peer=1 tag=2". A trailing "…"
// is a call that never returned, and "got=1/2/8" a status of source, tag and bytes.
// The header is more fields for the first line, and after a line break any definitions.
func Script(header string, ranks ...string) string {
	var text strings.Builder
	header, definitions, _ := strings.Cut(header, "\n")
	fmt.Fprintf(&text, `{"format": "rndv-trace", "ranks": %d%s}`+"\n%s\n", len(ranks), header, definitions)
	for rank, calls := range ranks {
		for call := range strings.SplitSeq(calls, ";") {
			words := strings.Fields(call)
			if len(words) == 0 {
				continue
			}
			fmt.Fprintf(&text, `{"rank": %d, "call": %q`, rank, words[0])
			for _, word := range words[1:] {
				name, value, _ := strings.Cut(word, "=")
				switch {
				case name == "…":
					name, value = "returned", "false"
				case name == "got":
					name, value = "status", statusJSON(value)
				case value[0] != '[' && value[0] != '{':
					value = `"` + value + `"`
				}
				fmt.Fprintf(&text, ", %q: %s", name, value)
			}
			text.WriteString("}\n")
		}
	}
	return text.String()
}

func statusJSON(value string) string {
	var fields []string
	for i, part := range strings.Split(value, "/") {
		if part != "" {
			fields = append(fields, fmt.Sprintf("%q: %q", []string{"source", "tag", "bytes", "digest", "index"}[i], part))
		}
	}
	return "{" + strings.Join(fields, ", ") + "}"
}
