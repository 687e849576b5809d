package reruns

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// output is what a run printed, as lines in no order, since ranks' lines interleave at random.
type output struct {
	status  int
	byShape map[string][]line // a line's shape is its text without its values
}

type line struct {
	text   string
	values []string
}

// A value is a word with a digit in it, such as a number, a time or an address.
var value = regexp.MustCompile(`[-+]?[\w.]*\d[\w.]*(?:[-+]\d+)?`)

func parseOutput(text string, status int, counts *regexp.Regexp) output {
	o := output{status, map[string][]line{}}
	for l := range strings.Lines(text) {
		l = strings.TrimRight(l, "\r\n")
		compared := l
		if counts != nil {
			groups := counts.FindStringSubmatch(l)
			if groups == nil {
				continue
			} else if len(groups) > 1 {
				compared = strings.Join(groups[1:], " ")
			}
		}
		// Padding varies with a value's width.
		shape := strings.Join(strings.Fields(value.ReplaceAllString(compared, " \x00 ")), " ")
		if shape != "" {
			o.byShape[shape] = append(o.byShape[shape], line{l, value.FindAllString(compared, -1)})
		}
	}
	return o
}

// comparison knows which values vary from run to run in one order.
type comparison struct {
	noisy   map[string][]bool // by shape, for each of its values
	example string
}

// learn takes two outputs of one order.
func (c *comparison) learn(a, b output) {
	if c.noisy == nil {
		c.noisy = map[string][]bool{}
	}
	column := func(lines []line, i int) (values []string) {
		for _, l := range lines {
			values = append(values, l.values[min(i, len(l.values)):min(i+1, len(l.values))]...)
		}
		slices.Sort(values)
		return values
	}
	for _, shape := range slices.Sorted(maps.Keys(a.byShape)) {
		x, y := a.byShape[shape], b.byShape[shape]
		for i := 0; len(x) == len(y) && i < len(x[0].values); i++ {
			if !slices.Equal(column(x, i), column(y, i)) {
				c.noisy[shape] = append(c.noisy[shape], make([]bool, max(i+1-len(c.noisy[shape]), 0))...)
				c.noisy[shape][i], c.example = true, x[0].text
			}
		}
	}
}

func (c *comparison) varying() string {
	if c.example == "" {
		return ""
	}
	return fmt.Sprintf("values that vary from run to run in one order were not compared, as in: %.200s", c.example)
}

// tally counts an output's lines without their noisy values, and keeps a text for each.
func (c *comparison) tally(o output, texts map[string]string) map[string]int {
	counts := map[string]int{}
	for shape, lines := range o.byShape {
		for _, l := range lines {
			key := []string{shape}
			for i, v := range l.values {
				if i >= len(c.noisy[shape]) || !c.noisy[shape][i] {
					key = append(key, v)
				}
			}
			counts[strings.Join(key, "\n")]++
			texts[strings.Join(key, "\n")] = l.text
		}
	}
	return counts
}

// difference is what tells two orders apart.
type difference struct {
	statuses [2]int
	only     [2][]string // the lines that each has more of
}

// differences returns what all runs of one order have and no run of the other, or nil.
func (c *comparison) differences(a, b []output) *difference {
	var d difference
	var tallies [2][]map[string]int
	texts, steady := [2]map[string]string{{}, {}}, true
	for side, outputs := range [2][]output{a, b} {
		for _, o := range outputs {
			tallies[side], steady = append(tallies[side], c.tally(o, texts[side])), steady && o.status == outputs[0].status
		}
	}
	if steady {
		d.statuses = [2]int{a[0].status, b[0].status}
	}
	for side := range tallies {
		for key, count := range tallies[side][0] {
			if !slices.ContainsFunc(tallies[side], func(t map[string]int) bool { return t[key] != count }) &&
				!slices.ContainsFunc(tallies[1-side], func(t map[string]int) bool { return t[key] >= count }) {
				d.only[side] = append(d.only[side], texts[side][key])
			}
		}
		slices.Sort(d.only[side])
	}
	if d.statuses[0] == d.statuses[1] && len(d.only[0])+len(d.only[1]) == 0 {
		return nil
	}
	return &d
}
