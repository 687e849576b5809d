package datatype

import (
	"fmt"
	"strconv"
)

// String returns an expression that [Parse] reads back to the same type map and
// bounds. A long part that is used twice, or nested very deep, is defined first under
// a name. Bounds that came from a library appear as a resize.
func (t *Type) String() string {
	f := formatter{uses: map[*Type]int{}, done: map[*Type]phrase{}}
	f.countUses(t)
	last := f.phrase(t)
	return string(f.definitions) + last.text
}

// longPhrase is the length from which a part is named rather than repeated.
const longPhrase = 200

type formatter struct {
	uses        map[*Type]int
	done        map[*Type]phrase
	definitions []byte
	names       int
}

type phrase struct {
	text    string
	nesting int
}

func (f *formatter) countUses(t *Type) {
	f.uses[t]++
	if f.uses[t] > 1 {
		return
	}
	for _, arg := range t.args {
		switch arg := arg.(type) {
		case *Type:
			f.countUses(arg)
		case []*Type:
			for _, member := range arg {
				f.countUses(member)
			}
		}
	}
}

func (f *formatter) phrase(t *Type) phrase {
	if p, ok := f.done[t]; ok {
		return p
	}
	p := f.constructor(t)
	if t.adjusted {
		p = phrase{fmt.Sprintf("resized(%s, %d, %d)", p.text, t.LB(), t.Extent()), p.nesting + 1}
	}
	if f.uses[t] > 1 && len(p.text) >= longPhrase || p.nesting >= maxNesting/4 {
		f.names++
		name := "t" + strconv.Itoa(f.names)
		f.definitions = fmt.Appendf(f.definitions, "%s = %s; ", name, p.text)
		p = phrase{text: name}
	}
	f.done[t] = p
	return p
}

func (f *formatter) constructor(t *Type) phrase {
	if t.args == nil {
		return phrase{text: t.name}
	}
	var nesting int
	child := func(old *Type) string {
		p := f.phrase(old)
		nesting = max(nesting, p.nesting)
		return p.text
	}
	isDarg := false // the list after a darray's distributions
	number := func(n int64) string {
		if isDarg && n == DefaultArg {
			return "default"
		}
		return strconv.FormatInt(n, 10)
	}
	text := t.name + join("(", ")", t.args, func(arg any) string {
		defer func() { _, isDarg = arg.([]Distribution) }()
		switch arg := arg.(type) {
		case *Type:
			return child(arg)
		case []*Type:
			return join("[", "]", arg, child)
		case []int64:
			return join("[", "]", arg, number)
		case []Distribution:
			return join("[", "]", arg, Distribution.String)
		}
		return fmt.Sprint(arg)
	})
	return phrase{text, nesting + 1}
}

func join[T any](opening, closing string, items []T, text func(T) string) string {
	out := []byte(opening)
	for i, item := range items {
		if i > 0 {
			out = append(out, ", "...)
		}
		out = append(out, text(item)...)
	}
	return string(out) + closing
}

// String returns "c" or "fortran".
func (o Order) String() string { return spell(int(o), orderWords...) }

// String returns "block", "cyclic" or "none".
func (d Distribution) String() string { return spell(int(d), distributionWords...) }

func spell(value int, words ...string) string {
	if value < 0 || value >= len(words) {
		return strconv.Itoa(value)
	}
	return words[value]
}
