package ref

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/internal/diff"
	"github.com/rndv-project/rndv/traces"
)

// DiffRequest asks where two runs first differ.
type DiffRequest struct{}

// DiffResponse compares two runs, ignoring addresses, times and failed polls.
type DiffResponse struct {
	Same bool `json:"same"` // in their calls and results
	// Divergences has each rank's first. Those that no other explains come first.
	Divergences []diff.Divergence `json:"divergences"`
	// Setting lists how the circumstances differ: library, ranks, placement, tuning.
	Setting        []Difference `json:"setting"`
	check.Coverage              // of both jobs
}

// Difference is one thing that two runs have otherwise.
type Difference struct {
	Name string `json:"name"`
	A    string `json:"a"`
	B    string `json:"b"`
}

// Diff compares two traces.
func Diff(a, b *traces.Trace, _ DiffRequest) (*DiffResponse, error) {
	first, err := program.Load(a)
	if err != nil {
		return nil, err
	}
	second, err := program.Load(b)
	if err != nil {
		return nil, err
	}
	r := &DiffResponse{Divergences: diff.First(first, second), Setting: []Difference{}}
	r.Same = len(r.Divergences) == 0 && a.Ranks == b.Ranks
	r.compare("ranks", fmt.Sprint(a.Ranks), fmt.Sprint(b.Ranks))
	r.compare("library", libraryOf(a), libraryOf(b))
	r.compare("placement", placementOf(a), placementOf(b))
	tunedA, tunedB := tuningOf(a), tuningOf(b)
	names := slices.AppendSeq(slices.Collect(maps.Keys(tunedA)), maps.Keys(tunedB))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		r.compare(name, tunedA[name], tunedB[name])
	}
	err = cmp.Or(r.listOmissions("first", a), r.listOmissions("second", b))
	r.Complete = len(r.LeftOut) == 0
	return r, err
}

func (r *DiffResponse) listOmissions(which string, t *traces.Trace) error {
	report, err := check.Trace(t)
	if err != nil {
		return err
	}
	r.Unfinished = r.Unfinished || report.Unfinished
	for _, o := range omissionsFor(report, check.JobStopped, check.FileCut, check.CallsUnmodelled, check.CallsMissing, check.DetailMissing) {
		o.What = "of the " + which + " run, " + o.What
		r.LeftOut = append(r.LeftOut, o)
	}
	return nil
}

func (r *DiffResponse) compare(name, a, b string) {
	if a != b {
		r.Setting = append(r.Setting, Difference{name, a, b})
	}
}

func tuningOf(t *traces.Trace) map[string]string {
	values := map[string]string{}
	for _, entry := range t.Tuning {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return values
}

func libraryOf(t *traces.Trace) string {
	first, _, _ := strings.Cut(t.Library, "\n")
	return strings.Join(strings.Fields(first), " ")
}

// placementOf says which ranks share a host. The hosts' names do not matter.
func placementOf(t *traces.Trace) string {
	const shown = 4
	var hosts [][]traces.WorldRank
	number := map[string]int{}
	for rank, p := range t.Processes {
		if _, seen := number[p.Host]; !seen {
			number[p.Host], hosts = len(hosts), append(hosts, nil)
		}
		hosts[number[p.Host]] = append(hosts[number[p.Host]], traces.WorldRank(rank))
	}
	var groups []string
	for _, ranks := range hosts[:min(len(hosts), shown)] {
		groups = append(groups, traces.FormatRanks(ranks))
	}
	switch len(hosts) {
	case 0:
		return ""
	case 1:
		return "one host"
	}
	if len(hosts) > shown {
		groups = append(groups, "…")
	}
	return fmt.Sprintf("%d hosts: %s", len(hosts), strings.Join(groups, "; "))
}
