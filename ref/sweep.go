package ref

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

const maxSweep = 256

// SweepRequest asks for a trace to be replayed under each of some values of one setting.
type SweepRequest struct {
	Model
	// Sweep is KEY=VALUE,VALUE,…. A value may be LOW..HIGH, which doubles from the one up to the other.
	Sweep string `json:"sweep"`
}

// SweepResponse has a run for each value.
type SweepResponse struct {
	Setting string         `json:"setting"`
	Runs    []SweepRun     `json:"runs"`
	Damage  *traces.Damage `json:"damage,omitempty"`
}

// SweepRun is one replay. It is not checked.
type SweepRun struct {
	Value string `json:"value"`
	sim.Result
}

// Sweep replays a trace once for each value of a setting.
func Sweep(t *traces.Trace, request SweepRequest) (*SweepResponse, error) {
	key, list, _ := strings.Cut(request.Sweep, "=")
	values, err := sweptValues(list)
	if err != nil {
		return nil, fmt.Errorf("sweep %.80q: %w", request.Sweep, err)
	}
	for _, value := range values { // before any run is spent
		if _, err := sim.ReadSettings(key + "=" + value); err != nil {
			return nil, errors.Unwrap(err)
		}
	}
	response := &SweepResponse{Setting: strings.TrimSpace(key), Damage: t.Damage}
	for _, value := range values {
		options := request.options()
		options.Settings = append(slices.Clip(options.Settings), key+"="+value)
		result, err := sim.Run(t, options)
		if err != nil {
			return nil, fmt.Errorf("with %s=%s: %w", key, value, err)
		}
		response.Runs = append(response.Runs, SweepRun{value, result})
	}
	return response, nil
}

func sweptValues(list string) (values []string, err error) {
	for item := range strings.SplitSeq(list, ",") {
		first, last, isRange := strings.Cut(strings.TrimSpace(item), "..")
		low, lowErr := traces.ParseSize(first)
		high, highErr := traces.ParseSize(last)
		switch {
		case first == "" || strings.ContainsAny(item, "#\r\n"):
			return nil, errors.New("write KEY=VALUE,VALUE,… or KEY=LOW..HIGH")
		case !isRange:
			values = append(values, first)
		case lowErr != nil || highErr != nil || low > high:
			return nil, fmt.Errorf("%q is not a rising range of whole numbers or sizes", item)
		default:
			for ; low < high; low += min(max(low, 1), high-low) {
				values = append(values, strconv.FormatInt(low, 10))
			}
			values = append(values, strconv.FormatInt(high, 10))
		}
		if len(values) > maxSweep {
			return nil, fmt.Errorf("it has over %d values", maxSweep)
		}
	}
	return values, nil
}
