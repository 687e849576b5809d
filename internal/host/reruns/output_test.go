package reruns

import (
	"regexp"
	"slices"
	"testing"
)

func TestOnlyWhatTheOrderChangesIsADifference(t *testing.T) {
	for name, c := range map[string]struct {
		first, other []string // runs of two orders
		lines        string
		want         []string // what only the other order prints
	}{
		"interleaving": {first: []string{"a 1\nb 2\n"}, other: []string{"b 2\r\n\na 1"}},
		"padding":      {first: []string{"t    9.5 x\n", "t   10.5 x\n"}, other: []string{"t  100.25 x\n", "t  100.25 x\n"}},
		"a time beside the answer": {
			first: []string{"0.3 s: 7", "1.4 s: 7"}, other: []string{"0.2 s: 8", "0.2 s: 8"}, want: []string{"0.2 s: 8"},
		},
		"a line that comes and goes": {first: []string{"ok", "ok"}, other: []string{"ok\nslow node", "ok"}},
		"a line more":                {first: []string{"ok", "ok"}, other: []string{"ok\nok", "ok\nok"}, want: []string{"ok"}},
		"a sign":                     {first: []string{"x=-1e-3"}, other: []string{"x=-1e+3"}, want: []string{"x=-1e+3"}},
		"not a number":               {first: []string{"sum 1.5"}, other: []string{"sum nan"}, want: []string{"sum nan"}},
		"other lines":                {first: []string{"by 1\nsum 3"}, other: []string{"by 2\nsum 3"}, lines: "^sum"},
		"other parts":                {first: []string{"1 says 3"}, other: []string{"2 says 3"}, lines: "says (.*)"},
		"the named part":             {first: []string{"1 says 3"}, other: []string{"1 says 4"}, lines: "says (.*)", want: []string{"1 says 4"}},
	} {
		var compared comparison
		var lines *regexp.Regexp
		if c.lines != "" {
			lines = regexp.MustCompile(c.lines)
		}
		var outputs [2][]output
		for side, texts := range [2][]string{c.first, c.other} {
			for _, text := range texts {
				outputs[side] = append(outputs[side], parseOutput(text, 0, lines))
				compared.learn(outputs[side][0], outputs[side][len(outputs[side])-1])
			}
		}
		if d := compared.differences(outputs[0], outputs[1]); (d == nil) != (c.want == nil) || d != nil && !slices.Equal(d.only[1], c.want) {
			t.Errorf("%s: %+v", name, d)
		}
	}
}
