package cases

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/rndv-project/rndv/internal/gen/typegen"
	"github.com/rndv-project/rndv/ref/datatype"
)

// Type is a datatype that reads and writes itself as an expression.
type Type struct{ *typegen.Spec }

// Basics lists the predefined types of cases. A long double is left out, since its padding need not survive.
var Basics = []string{
	"byte", "char", "short", "int", "unsigned", "float", "long", "double", "c_float_complex",
	"c_double_complex", "2int", "short_int", "double_int",
}

// Constructors lists the datatype constructors.
var Constructors = []string{
	"contiguous", "vector", "hvector", "indexed", "hindexed", "indexed_block", "hindexed_block",
	"struct", "subarray", "darray", "resized", "dup",
}

var (
	// Spaced is the derived type of a reduction.
	Spaced = &Type{typegen.New("resized", "unsigned", 0, 8)}
	// gapped stands for any layout with gaps: shrinking tries it, so that a fault that any such type shows has one name.
	gapped = &Type{typegen.New("vector", 2, 1, 2, "char")}
)

// MarshalText writes the expression.
func (t *Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

var token = regexp.MustCompile(`-?\w+|[\[\])]`)

// UnmarshalText reads an expression as MarshalText writes it.
func (t *Type) UnmarshalText(text []byte) error {
	parsed, err := datatype.Parse(string(text))
	if err != nil {
		return err
	}
	const longest = 1 << 16
	if len(text) > longest || parsed.Size() > longest {
		return errors.New("a case's type is limited to 64 KiB, as text and as data")
	}
	words := token.FindAllString(string(text), -1)
	t.Spec, err = readSpec(&words)
	if err == nil && len(words) > 0 {
		err = errors.New("a case's type is one expression, without definitions")
	}
	return err
}

// readSpec takes one type from the words of a well-formed expression.
func readSpec(words *[]string) (*typegen.Spec, error) {
	next := func() (word string) {
		if len(*words) > 0 {
			word, *words = (*words)[0], (*words)[1:]
		}
		return word
	}
	s := &typegen.Spec{Name: next()}
	if s.Predefined() {
		if !slices.Contains(Basics, s.Name) {
			return nil, fmt.Errorf("a case cannot hold %q; its basic types are %q", s.Name, Basics)
		}
		return s, nil
	}
	codes := map[string]int64{"block": typegen.Block, "cyclic": typegen.Cyclic,
		"none": typegen.None, "default": typegen.DefaultArg}
	for inList := false; len(*words) > 0; {
		word := (*words)[0]
		n, err := strconv.ParseInt(word, 10, 16)
		code, named := codes[word]
		switch {
		case word == ")":
			next()
			if s.Name == "struct" {
				s.Args = s.Args[:2] // the third list holds types
			}
			return s, nil
		case word == "[" || word == "]":
			inList = word == "["
			if inList {
				s.Args = append(s.Args, nil)
			}
		case word == "c" || word == "fortran":
			s.Fortran = word == "fortran"
		case err == nil || named:
			if !inList {
				s.Args = append(s.Args, nil)
			}
			s.Args[len(s.Args)-1] = append(s.Args[len(s.Args)-1], n+code)
		default:
			old, err := readSpec(words)
			if err != nil {
				return nil, err
			}
			s.Old = append(s.Old, old)
			continue
		}
		next()
	}
	return nil, errors.New("the type does not end")
}

// Traits lists what is unusual in a type, the rarest first. A fault that needs
// one of these is named after it, whichever constructors carry it.
var Traits = []string{"stride-minus-one", "empty-part", "negative-extent", "zero-extent", "sticky-bounds", Mixed}

// Mixed is the trait of a type whose elements are not all of one basic type.
const Mixed = "mixed-basics"

// TraitsOf returns the Traits of a type and its parts.
func TraitsOf(root *typegen.Spec) (traits []string) {
	var scope datatype.Scope
	types := map[*typegen.Spec]*datatype.Type{}
	names := map[*typegen.Spec]string{}
	for i, s := range root.Steps() {
		names[s] = "t" + strconv.Itoa(i)
		t, err := scope.Define(names[s], s.Format(func(old *typegen.Spec) string { return names[old] }), nil)
		if err != nil {
			return nil
		}
		types[s] = t
		_, uniform := t.Basic()
		listed := s.Name == "struct" || s.Name == "indexed" || s.Name == "hindexed"
		for i, has := range []bool{
			s.Name == "hvector" && s.Args[2][0] == -1 || s.Name == "vector" && s.Args[2][0]*types[s.Old[0]].Extent() == -1,
			t.Size() == 0 || listed && slices.Contains(s.Args[0], 0),
			t.Extent() < 0,
			t.Extent() == 0 && t.Size() > 0,
			s.Name == "struct" && slices.ContainsFunc(s.Steps(), setsBounds),
			!uniform && t.Size() > 0,
		} {
			if has {
				traits = append(traits, Traits[i])
			}
		}
	}
	return traits
}

// Misaligned is the feature of a type that puts an element where C would not.
const Misaligned = "misaligned"

// IsMisaligned reports whether some distance in bytes is no multiple of the alignment of what it places.
func IsMisaligned(root *typegen.Spec) bool {
	for _, s := range root.Steps() {
		if !s.HasDistances() {
			continue
		}
		for i, distance := range s.Args[len(s.Args)-1] {
			placed := s
			if s.Name == "struct" {
				placed = s.Old[i]
			}
			// A struct's bounds may come from any member, and its next item must be aligned too.
			if distance%placed.Alignment() != 0 || s.Name == "struct" && slices.ContainsFunc(s.Steps(), setsBounds) && hasOddExtent(s) {
				return true
			}
		}
	}
	return false
}

func hasOddExtent(s *typegen.Spec) bool {
	t, err := datatype.Parse(s.String())
	return err == nil && t.Extent()%s.Alignment() != 0
}

// alignedSpecs returns types like a misaligned one: its distances rounded up, rounded down, and taken as elements.
func alignedSpecs(s *typegen.Spec) (aligned []*typegen.Spec) {
	align := s.Alignment()
	for _, move := range []func(int64) int64{
		func(n int64) int64 { return (n + align - 1) &^ (align - 1) },
		func(n int64) int64 { return n &^ (align - 1) },
		func(n int64) int64 { return n * align },
	} {
		aligned = append(aligned, s.Rewrite(func(name string) *typegen.Spec { return typegen.New(name) }, move))
	}
	return aligned
}

func setsBounds(s *typegen.Spec) bool {
	return s.Name == "resized" || s.Name == "subarray" || s.Name == "darray"
}

// features names a type's constructors and traits.
func (t *Type) features() []string {
	switch {
	case t == nil:
		return nil
	case t.Predefined():
		return append(TraitsOf(t.Spec), "typed")
	}
	names := append(TraitsOf(t.Spec), "derived")
	if IsMisaligned(t.Spec) {
		names = append(names, Misaligned)
	}
	for _, s := range t.Steps() {
		if !s.Predefined() {
			names = append(names, s.Name)
		}
	}
	return names
}

// isOwn reports whether there is a type, other than the one that stands for any layout with gaps.
func (t *Type) isOwn() bool { return t != nil && t.String() != gapped.String() }

// HasOwnType reports whether a shrunk message needs more of its types than that they have gaps.
func (m Message) HasOwnType() bool { return m.SendType.isOwn() || m.RecvType.isOwn() }

// simplerSpecs returns smaller types. Some are not valid, which whoever builds them finds out.
func simplerSpecs(s *typegen.Spec) (simpler []*typegen.Spec) {
	if s.Predefined() {
		if s.Name != "char" && s.Name != "int" {
			simpler = append(simpler, typegen.New("int"))
		}
		if s.Name != "char" {
			simpler = append(simpler, typegen.New("char"))
		}
		return simpler
	}
	simpler = slices.Clone(s.Old)
	edit := func(change func(*typegen.Spec)) {
		t := &typegen.Spec{Name: s.Name, Fortran: s.Fortran, Old: slices.Clone(s.Old)}
		for _, list := range s.Args {
			t.Args = append(t.Args, slices.Clone(list))
		}
		change(t)
		simpler = append(simpler, t)
	}
	firstList := map[string]int{"indexed": 0, "hindexed": 0, "struct": 0, "subarray": 0,
		"indexed_block": 1, "hindexed_block": 1, "darray": 2}
	if first, listed := firstList[s.Name]; listed && len(s.Args[first]) > 1 {
		for i := range s.Args[first] {
			edit(func(t *typegen.Spec) {
				if s.Name == "darray" {
					t.Args[0][0] /= t.Args[5][i]
					t.Args[1][0] %= t.Args[0][0]
				}
				for list := first; list < len(t.Args); list++ {
					t.Args[list] = slices.Delete(t.Args[list], i, i+1)
				}
				if s.Name == "struct" {
					t.Old = slices.Delete(t.Old, i, i+1)
				}
			})
		}
	}
	for i, old := range s.Old {
		olds := simplerSpecs(old)
		if !old.Predefined() {
			olds = append([]*typegen.Spec{typegen.New("char"), typegen.New("int")}, olds...)
		}
		for _, other := range olds {
			edit(func(t *typegen.Spec) { t.Old[i] = other })
		}
	}
	for list := range s.Args {
		for i, n := range s.Args[list] {
			for _, smaller := range smallerArguments(s, list, n) {
				edit(func(t *typegen.Spec) { t.Args[list][i] = smaller })
			}
		}
	}
	if s.Fortran {
		edit(func(t *typegen.Spec) { t.Fortran = false })
	}
	return simpler
}

// smallerArguments returns what to try in place of n.
// A count heads for 1, even from 0, since an empty part is no simple thing.
func smallerArguments(s *typegen.Spec, list int, n int64) []int64 {
	counts := list == 0 && s.Name != "resized" ||
		list == 1 && (s.Name == "vector" || s.Name == "hvector" || s.Name == "subarray")
	switch {
	case n == 0 && counts:
		return []int64{1}
	case n == 0 || n == 1 || s.Name == "darray" && list == 3:
		return nil
	case n < 0:
		return slices.Compact([]int64{-n, n / 2, n + 1})
	}
	return slices.Compact([]int64{1, n / 2, n - 1})
}
