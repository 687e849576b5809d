package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/base/suggest"
	"github.com/rndv-project/rndv/traces"
)

// A Setting describes one key of Options.Settings.
type Setting struct {
	Name    string `json:"name"`
	Default string `json:"default"`
	// Unit is "bytes", "ns", "MB/s", "count", "size:ns,…", or the choices between bars.
	Unit string `json:"unit"`
	// RealNames are the libraries' names for it, which are accepted too.
	RealNames []string `json:"real_names,omitempty"`
	Profiles  []string `json:"profiles"` // on which it has an effect
	Help      string   `json:"help"`
}

// Settings lists every setting.
func Settings() []Setting {
	var list []Setting
	for _, k := range defaultSettings().knobs() {
		s := Setting{Name: k.name, Default: k.value.format(), Unit: k.value.unit, RealNames: strings.Fields(k.real), Profiles: strings.Fields(k.profiles), Help: k.help}
		if k.shownDefault != "" {
			s.Default = k.shownDefault
		}
		list = append(list, s)
	}
	return list
}

// A knob binds a setting to its variable.
type knob struct {
	name, real, profiles string
	value                value
	help, shownDefault   string
}

// A value is a variable that holds a number in a range, or one of some choices.
type value struct {
	unit      string
	low, high int64
	get       func() int64
	set       func(int64)
	curve     **hwmodel.Curve // in place of all but the unit
}

const (
	unitBytes = "bytes"
	unitTime  = "ns"
	unitRate  = "MB/s"
	unitCount = "count"
	unitCurve = "size:ns,…"
)

func number[T ~int | ~int64 | ~uint8](unit string, v *T, low, high int64) value {
	return value{unit: unit, low: low, high: high, get: func() int64 { return int64(*v) }, set: func(n int64) { *v = T(n) }}
}

func size(v *int64, low, high int64) value { return number(unitBytes, v, low, high) }
func count(v *int, low, high int64) value  { return number(unitCount, v, low, high) }

func span(v *hwmodel.Time, low int64) value {
	return number(unitTime, v, low, int64(10*hwmodel.Second))
}

// choice is for a variable whose values, from first up, have the names between the bars.
func choice[T ~uint8](v *T, first T, names string) value { return number(names, v, int64(first), 0) }

func onOff(v *bool) value {
	return value{unit: "off|on", get: func() int64 { return int64(bit(*v)) }, set: func(n int64) { *v = n != 0 }}
}

func (v value) choices() []string {
	if !strings.Contains(v.unit, "|") {
		return nil
	}
	return strings.Split(v.unit, "|")
}

func curve(v **hwmodel.Curve) value { return value{unit: unitCurve, curve: v} }

func parseCurve(text string) (*hwmodel.Curve, error) {
	if strings.EqualFold(text, "none") {
		return nil, nil
	}
	var c hwmodel.Curve
	for item := range strings.SplitSeq(text, ",") {
		var p hwmodel.Point
		bytes, took, _ := strings.Cut(item, ":")
		err := cmp.Or(size(&p.Size, 0, 1<<40-1).parse(strings.TrimSpace(bytes)), span(&p.Time, 0).parse(strings.TrimSpace(took)))
		switch {
		case err != nil:
			return nil, fmt.Errorf("%q is not a point such as 4KiB:900: %w", strings.TrimSpace(item), err)
		case len(c) > 0 && p.Size <= c[len(c)-1].Size:
			return nil, fmt.Errorf("the sizes must rise, and %d follows %d", p.Size, c[len(c)-1].Size)
		}
		c = append(c, p)
	}
	return &c, nil
}

func (v value) format() string {
	if v.curve != nil {
		return "none"
	}
	if names := v.choices(); names != nil {
		return names[v.get()-v.low]
	}
	return v.show(v.get())
}

// show writes a number in a form that parse reads.
func (v value) show(n int64) string {
	for i, suffix := range [...]string{"TiB", "GiB", "MiB", "KiB"} {
		if unit := int64(1) << (40 - 10*i); v.unit == unitBytes && n != 0 && n%unit == 0 {
			return strconv.FormatInt(n/unit, 10) + suffix
		}
	}
	return strconv.FormatInt(n, 10)
}

func (v value) parse(text string) (err error) {
	if v.curve != nil {
		*v.curve, err = parseCurve(text)
		return err
	}
	if names := v.choices(); names != nil {
		word := strings.ToLower(text)
		if on, err := strconv.ParseBool(word); err == nil && v.unit == "off|on" {
			word = names[bit(on)]
		}
		i := slices.Index(names, word)
		if i < 0 {
			return fmt.Errorf("the choices are %s%s", strings.Join(names, ", "), suggest.Hint(word, names))
		}
		v.set(v.low + int64(i))
		return nil
	}
	n, err := v.parseNumber(text)
	if err != nil {
		return err
	}
	if n < v.low || n > v.high {
		return fmt.Errorf("it must be from %s to %s", v.show(v.low), v.show(v.high))
	}
	v.set(n)
	return nil
}

func (v value) parseNumber(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err == nil:
		return n, nil
	case v.unit == unitBytes:
		return traces.ParseSize(text)
	case v.unit != unitTime:
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time: write nanoseconds, or a unit as in 1.5us", text)
	}
	return int64(d), nil
}

func parseSettings(assignments []string) (*settings, error) {
	s := defaultSettings()
	given := map[string]bool{}
	var knobs []knob
	if len(assignments) > 0 {
		knobs = s.knobs()
	}
	for _, assignment := range assignments {
		name, err := s.assign(knobs, assignment)
		if err != nil {
			return nil, err
		}
		given[name] = true
	}
	s.derive(given)
	return s, s.check(given)
}

func (s *settings) assign(knobs []knob, assignment string) (name string, err error) {
	key, text, ok := strings.Cut(assignment, "=")
	if !ok {
		return "", fmt.Errorf("setting %.80q: write KEY=VALUE", assignment)
	}
	key = strings.TrimSpace(key)
	k, err := findKnob(knobs, key)
	if err == nil {
		err = k.value.parse(strings.TrimSpace(text))
	}
	if err != nil {
		return "", fmt.Errorf("setting %.80q: %w", assignment, err)
	}
	if strings.EqualFold(key, "MV2_UD_NUM_MSG_LIMIT") && s.ib.HybridThreshold == 0 {
		s.ib.HybridThreshold = -1
	}
	return k.name, nil
}

func findKnob(knobs []knob, key string) (*knob, error) {
	plain := strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(key, "-", "_")), "ompi_mca_")
	var names []string
	for i := range knobs {
		first := len(names)
		names = slices.AppendSeq(append(names, knobs[i].name), strings.FieldsSeq(knobs[i].real))
		if slices.ContainsFunc(names[first:], func(name string) bool { return strings.EqualFold(name, plain) }) {
			return &knobs[i], nil
		}
	}
	return nil, fmt.Errorf("there is no setting %q (--list-settings shows them all)%s", key, suggest.Hint(key, names))
}
