// Package typegen makes random MPI datatypes, and holds a naive model of them: the
// type map written out entry by entry. It shares no code with ref/datatype, which it judges.
package typegen

import (
	"fmt"
	"strings"
)

// Spec is a predefined type, or a constructor with its arguments.
type Spec struct {
	Name string
	// Args are in MPI's order, without the old types, the array order and the
	// lengths of lists. A number is a list of one.
	Args    [][]int64
	Fortran bool // the order of a subarray or darray
	Old     []*Spec
}

// The codes in a darray's lists of distributions and of their arguments.
const (
	Block      = 0
	Cyclic     = 1
	None       = 2
	DefaultArg = -1
)

// forms spells each constructor's arguments: a number, a list, distributions,
// their arguments, the order, a type, or several types.
var forms = map[string]string{
	"contiguous": "nt", "vector": "nnnt", "hvector": "nnnt", "indexed": "llt", "hindexed": "llt",
	"indexed_block": "nlt", "hindexed_block": "nlt", "struct": "llT", "subarray": "lllot",
	"darray": "nnldalot", "resized": "tnn", "dup": "t",
}

// Predefined reports whether s is a name and not a constructor.
func (s *Spec) Predefined() bool { return forms[s.Name] == "" }

// String returns the expression that datatype.Parse reads.
func (s *Spec) String() string { return s.Format((*Spec).String) }

// Format is String with the old types spelled by a function.
func (s *Spec) Format(old func(*Spec) string) string {
	if s.Predefined() {
		return s.Name
	}
	var words []string
	next := 0
	for _, form := range forms[s.Name] {
		var items []string
		switch form {
		case 'o':
			items = []string{"c"}
			if s.Fortran {
				items[0] = "fortran"
			}
		case 't', 'T':
			for _, o := range s.Old {
				items = append(items, old(o))
			}
		default:
			items = s.Words(next)
			next++
		}
		word := strings.Join(items, ", ")
		if strings.ContainsRune("ldaT", form) {
			word = "[" + word + "]"
		}
		words = append(words, word)
	}
	return s.Name + "(" + strings.Join(words, ", ") + ")"
}

// Words spells the numbers of one of Args as an expression does.
func (s *Spec) Words(arg int) (words []string) {
	form := strings.TrimPrefix(forms[s.Name], "t")[arg]
	for _, n := range s.Args[arg] {
		words = append(words, number(rune(form), n))
	}
	return words
}

func number(form rune, n int64) string {
	switch {
	case form == 'd':
		return []string{"block", "cyclic", "none"}[n]
	case form == 'a' && n == DefaultArg:
		return "default"
	}
	return fmt.Sprint(n)
}

// Steps returns the parts of s and then s, each once and after its own parts.
func (s *Spec) Steps() []*Spec {
	var steps []*Spec
	seen := map[*Spec]bool{}
	var visit func(*Spec)
	visit = func(s *Spec) {
		if seen[s] {
			return
		}
		seen[s] = true
		for _, old := range s.Old {
			visit(old)
		}
		steps = append(steps, s)
	}
	visit(s)
	return steps
}

// New returns a constructor's Spec. Each argument is an int, an int64, an []int64,
// a predefined name or a *Spec, in MPI's order; an array is in C order.
func New(name string, args ...any) *Spec {
	s := &Spec{Name: name}
	for _, arg := range args {
		switch arg := arg.(type) {
		case int:
			s.Args = append(s.Args, []int64{int64(arg)})
		case int64:
			s.Args = append(s.Args, []int64{arg})
		case []int64:
			s.Args = append(s.Args, arg)
		case string:
			s.Old = append(s.Old, &Spec{Name: arg})
		case *Spec:
			s.Old = append(s.Old, arg)
		default:
			panic(fmt.Sprintf("typegen.New: an argument of type %T", arg))
		}
	}
	return s
}
