package sim

import (
	"fmt"
	"strings"

	"github.com/rndv-project/rndv/internal/base/suggest"
)

// A Library is the published defaults of a real one, as settings of the ib profile.
type Library struct {
	Name string   `json:"name"`
	Set  []string `json:"set"`
}

// Libraries lists them. docs/prediction.md says where each figure comes from.
func Libraries() []Library {
	return []Library{
		{"mvapich2", strings.Fields("protocol=rget hybrid_threshold=4096 ud_retries=1000 ud_timeout=500ms cq_size=40000")},
		{"openmpi", strings.Fields(`protocol=rget eager_limit=12232 smp_eager_limit=4040 r3_threshold=0 smp_r3_threshold=0
			buffer_size=64KiB srq_size=1024 srq_limit=1008`)},
		{"mpich", strings.Fields(`protocol=rget eager_limit=8255 smp_eager_limit=8255 r3_threshold=0 smp_r3_threshold=0
			bcast_algorithm=by_size reduce_algorithm=by_size allreduce_algorithm=by_size allgather_algorithm=by_size alltoall_algorithm=by_size`)},
	}
}

// Like returns the settings of one of Libraries.
func Like(name string) ([]string, error) {
	plain := strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.ToLower(name))
	var names []string
	for _, l := range Libraries() {
		if names = append(names, l.Name); plain == l.Name || plain+"2" == l.Name {
			return l.Set, nil
		}
	}
	return nil, fmt.Errorf("there are no defaults for %q, but for %s%s", name, strings.Join(names, ", "), suggest.Hint(plain, names))
}

// ReadSettings returns the assignments of a settings file: one KEY = VALUE to a line, and comments after #.
func ReadSettings(text string) (set []string, err error) {
	s := defaultSettings()
	knobs, lines := s.knobs(), map[string]int{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		name, err := s.assign(knobs, line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		if lines[name] > 0 {
			return nil, fmt.Errorf("line %d: %s is set on line %d too", i+1, name, lines[name])
		}
		set, lines[name] = append(set, strings.Join(strings.Fields(line), "")), i+1
	}
	return set, nil
}
