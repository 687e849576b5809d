package record

import (
	"debug/elf"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

var armciWrapper = regexp.MustCompile(`(?m)^ARMCI(_[A-Z_]+)?\((?:int, )?(\w+),`)

// armciLinkFlag sends ARMCI's calls to c/wrap_armci.c. That names the real functions only weakly,
// which takes nothing from an archive, so each is fetched by its profiling name, if it is there.
func armciLinkFlag() string {
	source, _ := sources.ReadFile("c/wrap_armci.c") // it is embedded
	flag := "-Wl"
	for _, match := range armciWrapper.FindAllStringSubmatch(string(source), -1) {
		names := []string{match[2]}
		if slices.Contains([]string{"_COPIES", "_SUMS", "_VALUES"}, match[1]) {
			names = append(names, "Nb"+match[2])
		}
		for _, name := range names {
			flag += ",--wrap=ARMCI_" + name + ",-u,PARMCI_" + name
		}
	}
	return flag
}

// unseenARMCI returns a warning if the command names a program whose ARMCI calls the recorder cannot see.
func unseenARMCI(command []string) []string {
	for _, word := range command {
		if path, err := exec.LookPath(word); err == nil && defines(path, "PARMCI_Init") && !defines(path, "__wrap_ARMCI_Init") {
			return []string{word + " has ARMCI linked in statically, so the trace has only the MPI calls that ARMCI makes inside; " +
				"link it again with the flags that `replay record --link-flags` prints"}
		}
	}
	return nil
}

// defines reports whether a program has its own copy of a function.
func defines(path, function string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == function && s.Section != elf.SHN_UNDEF })
}

// inRuntime reports whether a site is in an entry point of ARMCI or Global Arrays.
// Lower-case names are as likely the program's own, unless they come without a source line.
func inRuntime(site traces.Site) bool {
	prefix, _, _ := strings.Cut(site.Function, "_")
	return slices.Contains([]string{"GA", "NGA", "pnga", "wnga", "ARMCI", "PARMCI"}, prefix) ||
		site.Line == 0 && slices.Contains([]string{"ga", "nga", "armci", "parmci"}, prefix)
}

// noteCaller takes the next frame outward, in an older file. A call's site is the frame above the runtime's outermost.
func (r *rankReader) noteCaller(c *call, site traces.SiteID) {
	if c.belowRuntime && site != 0 {
		c.Site = site
	}
	c.belowRuntime = r.shared.runtimeSites[site]
}

func (r *rankReader) setAccessField(c *call, key field, value int64) {
	switch a := c.Access; key {
	case fTarget:
		a.Peer = traces.WorldRank(value)
	case fLocal:
		a.Local.Addrs = append(a.Local.Addrs, traces.Addr(value))
	case fRemote:
		a.Remote.Addrs = append(a.Remote.Addrs, traces.Addr(value))
	case fLocalStride:
		a.Local.Strides = append(a.Local.Strides, value)
	case fRemoteStride:
		a.Remote.Strides = append(a.Remote.Strides, value)
	case fRepeat:
		a.Counts = append(a.Counts, value)
	case fVector:
		a.Vector = true
	case fElement:
		a.Element = traces.Element(value)
	case fScale:
		a.Scale = r.bytes(value)
	case fFlag:
		a.Notifies, a.Flag = true, traces.Addr(value)
	case fOld:
		a.Old, a.HasOld = value, true
	case fNotYet:
		c.Misses = 1
	default:
		r.fail()
	}
}

// newAccess returns what an ARMCI call has before its fields are read. An accumulate keeps this scale if its own cannot be read.
func newAccess(c traces.Call) *traces.Access {
	switch {
	case !c.OneSided():
		return nil
	case c.Blocking() == traces.ArmciAcc:
		return &traces.Access{Scale: make([]byte, traces.Int.Size())}
	}
	return &traces.Access{}
}
