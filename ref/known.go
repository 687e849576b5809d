package ref

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/ref/check"
)

// KnownEntry is a line of a file of known findings, such as "kind=unsafe-send source=halo.c:88".
type KnownEntry struct {
	Line     int    `json:"line"`
	Text     string `json:"text"`
	Findings int    `json:"findings"` // how many it matches

	patterns map[string]string
}

func parseKnown(text string) ([]KnownEntry, error) {
	var entries []KnownEntry
	for i, line := range strings.Split(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		entry := KnownEntry{Line: i + 1, Text: strings.Join(strings.Fields(line), " "), patterns: map[string]string{}}
		for word := range strings.FieldsSeq(strings.NewReplacer(" = ", "=", " =", "=", "= ", "=").Replace(entry.Text)) {
			key, pattern, _ := strings.Cut(strings.ToLower(word), "=")
			_, err := path.Match(pattern, "")
			if err != nil || pattern == "" || entry.patterns[key] != "" || !slices.Contains([]string{"kind", "module", "source"}, key) {
				return nil, fmt.Errorf("line %d of the known findings has %q; a line takes kind=, module= and source=, each at most once", entry.Line, word)
			}
			entry.patterns[key] = strings.Trim(pattern, `"'`)
		}
		if entry.Text != "" {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func (k *KnownEntry) allows(key string, values ...string) bool {
	return k.patterns[key] == "" || slices.ContainsFunc(values, func(value string) bool {
		matches, _ := path.Match(k.patterns[key], strings.ToLower(value))
		return matches && value != ""
	})
}

func (k *KnownEntry) names(f check.Frame) bool {
	_, module := path.Split(f.Module)
	file, _, _ := strings.Cut(f.Source, ":")
	sources := []string{f.Source, file}
	for rest, more := f.File, true; more; _, rest, more = strings.Cut(rest, "/") {
		sources = append(sources, rest)
	}
	return k.allows("module", module, f.Module) && k.allows("source", sources...)
}

func (k *KnownEntry) matches(kind check.Kind, frames []check.Frame) bool {
	anywhere := k.patterns["module"]+k.patterns["source"] == ""
	return k.allows("kind", string(kind)) && (anywhere || slices.ContainsFunc(frames, k.names))
}

// occurrences returns the frames of each way in which a finding was reached.
func occurrences(f *check.Finding) (all [][]check.Frame) {
	var calls, callers []check.Frame
	for _, e := range f.Events {
		calls = append(calls, check.Frame{Source: e.Source, File: e.File, Module: e.Module})
		callers = append(callers, e.Callers.Frames()...)
	}
	for _, path := range append([][]check.Frame{callers}, f.OtherCallers...) {
		all = append(all, slices.Concat(calls, path))
	}
	return all
}

// setAside returns the findings that are reached in some way that no entry matches, and counts the others.
func setAside(findings []check.Finding, known []KnownEntry) []check.Finding {
	return slices.DeleteFunc(findings, func(f check.Finding) bool {
		all, left := occurrences(&f), occurrences(&f)
		for _, k := range known {
			left = slices.DeleteFunc(left, func(frames []check.Frame) bool { return k.matches(f.Kind, frames) })
		}
		for i := 0; i < len(known) && len(left) == 0; i++ {
			if slices.ContainsFunc(all, func(frames []check.Frame) bool { return known[i].matches(f.Kind, frames) }) {
				known[i].Findings++
			}
		}
		return len(left) == 0
	})
}
