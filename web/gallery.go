package web

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/rndv-project/rndv"
	"github.com/rndv-project/rndv/internal/host/sourcefile"
	"github.com/rndv-project/rndv/traces"
)

// recordings has a guide for each bundled recording, since a recorder writes none.
var recordings = map[string]*traces.Guide{
	"halo.rndv":         {Title: "A real halo exchange", Text: "A recording of four ranks under Open MPI, with its source."},
	"head-to-head.rndv": {Title: "A real unsafe send", Text: "A recording that finished only because the library buffered."},
}

// gallery lists the bundled traces that have a guide.
func gallery() (examples []example, err error) {
	names, err := fs.Glob(rndv.Examples(), "*.*[lv]")
	for _, name := range names {
		data, err := fs.ReadFile(rndv.Examples(), name)
		if err != nil {
			return nil, err
		}
		t, err := traces.Parse(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if guide := cmp.Or(t.Guide, recordings[name]); guide != nil {
			id := strings.TrimLeft(strings.TrimSuffix(name, path.Ext(name)), "0123456789-")
			examples = append(examples, example{id, guide.Title, guide.Text, data, t.Guide != nil, sourcefile.Find(t.Sites, rndv.Examples())})
		}
	}
	return examples, err
}
