package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/base/suggest"
	"github.com/rndv-project/rndv/traces"
)

// FaultKinds returns the names of the faults that Options.Faults takes.
func FaultKinds() []string {
	var names []string
	for kind := range hwmodel.NICError + 1 {
		names = append(names, kind.String())
	}
	return names
}

func parseFaults(texts []string, trace *traces.Trace) ([]hwmodel.Fault, error) {
	faults := make([]hwmodel.Fault, len(texts))
	for i, text := range texts {
		if err := parseFault(&faults[i], strings.ToLower(strings.TrimSpace(text)), trace); err != nil {
			return nil, fmt.Errorf("fault %q: %w", text, err)
		}
	}
	return faults, nil
}

func parseFault(f *hwmodel.Fault, text string, trace *traces.Trace) error {
	text, target, aimed := strings.Cut(text, "@")
	name, rate, hasRate := strings.Cut(text, ":")
	kinds := FaultKinds()
	kind := slices.Index(kinds, strings.ReplaceAll(name, "_", "-"))
	if kind < 0 {
		return fmt.Errorf("the kinds are %s%s", strings.Join(kinds, ", "), suggest.Hint(name, kinds))
	}
	*f = hwmodel.Fault{Kind: hwmodel.FaultKind(kind), Rate: 1, Once: aimed && !hasRate}
	if hasRate {
		number, percent := strings.CutSuffix(rate, "%")
		var err error
		if f.Rate, err = strconv.ParseFloat(number, 64); percent {
			f.Rate /= 100
		}
		if err != nil || !(f.Rate >= 0 && f.Rate <= 1) {
			return fmt.Errorf("the rate %q is not a number from 0 to 1", rate)
		}
	}
	if !aimed {
		return nil
	}
	target, skip, skips := strings.Cut(target, "+")
	if !skips {
		skip = "0"
	}
	rank, index, _ := strings.Cut(target, ":")
	var numbers [3]int32
	for i, digits := range [...]string{rank, index, skip} {
		n, err := strconv.ParseUint(digits, 10, 31)
		if err != nil {
			return fmt.Errorf("aim it as %s@RANK:INDEX, at the call that sends the message, and add +N to let N chances pass", name)
		}
		numbers[i] = int32(n)
	}
	if int(numbers[0]) >= trace.Ranks || int64(numbers[1]) >= trace.Len(traces.WorldRank(numbers[0])) {
		return fmt.Errorf("the trace has no call %s:%s", rank, index)
	}
	f.Target, f.Skip = &hwmodel.Label{Rank: numbers[0], Index: numbers[1]}, int(numbers[2])
	return nil
}
