package main

import (
	"fmt"
	"go/format"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
)

func callConstants(string) (string, error) {
	text := "// " + notice + "\n\npackage traces\n\n// The calls. Their values are part of the binary format.\nconst (\n"
	for row := range mpi.Calls {
		name := ""
		for word := range strings.SplitSeq(strings.Replace(strings.TrimPrefix(row.Name, "MPI_"), "ARMCI", "armci", 1), "_") {
			name += strings.ToUpper(word[:1]) + word[1:]
		}
		text += fmt.Sprintf("%s Call = %d\n", name, row.Code)
	}
	formatted, err := format.Source([]byte(text + ")\n"))
	return string(formatted), err
}

// The schema marks each list of calls with a comment that names it.
var (
	callList  = regexp.MustCompile(`( *)"\$comment": "([^"]*)",\s*"enum": \[[^]]*]`)
	callLists = map[string]func(*mpi.Call) bool{
		"every call":                func(*mpi.Call) bool { return true },
		"calls with a destination":  func(c *mpi.Call) bool { return c.On(mpi.Send)&mpi.Peer != 0 },
		"calls with a source":       func(c *mpi.Call) bool { return c.On(mpi.Recv)&mpi.Peer != 0 },
		"calls with requests":       func(c *mpi.Call) bool { return c.Takes(mpi.Request | mpi.Requests | mpi.NewRequest) },
		"communicator constructors": func(c *mpi.Call) bool { return c.MakesComm() && c.Object == "" },
	}
)

func schema(root string) (string, error) {
	text, err := os.ReadFile(filepath.Join(root, "traces/schema.json"))
	return callList.ReplaceAllStringFunc(string(text), func(list string) string {
		parts := callList.FindStringSubmatch(list)
		var names, lines []string
		for row := range mpi.Everything {
			if callLists[parts[2]](row) {
				names = append(names, strconv.Quote(row.Text))
			}
		}
		for line := range slices.Chunk(names, 6) {
			lines = append(lines, parts[1]+"  "+strings.Join(line, ", "))
		}
		return fmt.Sprintf("%s\"$comment\": %q,\n%[1]s\"enum\": [\n%[3]s\n%[1]s]",
			parts[1], parts[2], strings.Join(lines, ",\n"))
	}), err
}

var flows = map[mpi.Flow]string{
	mpi.AllToAll: "every rank's data to every rank", mpi.RootToAll: "the root's data to every rank",
	mpi.AllToRoot: "every rank's data to the root", mpi.Prefix: "each rank's data to itself and those above it",
	mpi.ExclusivePrefix: "each rank's data to those above it", mpi.Neighbors: "each rank's data to its neighbors",
}

func manual(string) (string, error) {
	text := "<!-- " + notice + " -->\n\n# The procedures that are judged\n\n" +
		"These MPI procedures are recorded with their arguments, and judged, as are their large-count `_c` twins and the\n" +
		"datatype constructors. [Recording](recording.md#what-is-recorded) says what becomes of the rest, and [ARMCI](armci.md) lists its own.\n\n" +
		"| Procedure | Other forms | Section of MPI 5.0 | A collective carries |\n|---|---|---|---|\n"
	for row := range mpi.Everything {
		if row.Section == "" || row.Form != mpi.Blocking {
			continue
		}
		var forms []string
		for form := range row.Codes[1:] {
			forms = append(forms, "`"+row.NameIn(mpi.Form(form+1))+"`")
		}
		flow := ""
		if row.Class == mpi.Collective && row.Takes(mpi.Buffer) {
			flow = flows[row.Flow]
		}
		text += fmt.Sprintf("| `%s` | %s | %s | %s |\n", row.C, strings.Join(forms, ", "), row.Section, flow)
	}
	return text, nil
}
