package record

import (
	"debug/elf"
	"io/fs"
	"path/filepath"

	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record/internal/debuginfo"
)

// Resolve gives lines to the sites that lack them, from the programs, libraries
// and debug files under dir. It knows them by build id, whatever they are named.
func Resolve(sites []traces.Site, dir string) error {
	wanted := map[string]*debuginfo.Module{}
	for _, site := range sites {
		if site.File == "" && site.BuildID != "" {
			wanted[site.BuildID] = new(debuginfo.Module)
		}
	}
	err := filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || (!entry.Type().IsRegular() && entry.Type() != fs.ModeSymlink) {
			return err
		}
		if file, err := elf.Open(path); err == nil {
			defer file.Close()
			if id := debuginfo.BuildID(file); wanted[id] != nil && !wanted[id].HasLines() {
				wanted[id] = debuginfo.Load(path, id)
			}
		}
		return nil
	})
	for i := range sites {
		if site, found := &sites[i], wanted[sites[i].BuildID]; site.File == "" && found != nil && found.HasLines() {
			*site = withLine(*site, found.At(site.Offset).Line)
		}
	}
	return err
}
