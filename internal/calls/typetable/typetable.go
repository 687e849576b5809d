// Package typetable builds the datatypes of a trace.
//
// Some programs make and free a type in each of a million steps. So of a long
// table only the types that were used last stay built, and those that others are made of.
package typetable

import (
	"fmt"
	"strings"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

const (
	// roomy is how many types stay built from the start of the table, and how many that were used last.
	roomy = 4096
	// shortExpression is the longest that is quick to build again.
	shortExpression = 256
)

// Table holds what its user keeps for each type, as a T.
type Table[T any] struct {
	entries     []*T
	definitions []traces.Type
	describe    func(traces.TypeID, *datatype.Type) *T
	scope       datatype.Scope
	recent      []traces.TypeID // oldest first
}

// New builds each type once, in order, and so finds any that is malformed. It may call describe for one type
// several times, but only once for one whose bounds deviate.
func New[T any](definitions []traces.Type, describe func(traces.TypeID, *datatype.Type) *T) (*Table[T], error) {
	t := &Table[T]{entries: make([]*T, len(definitions)), definitions: definitions, describe: describe}
	return t, t.build(roomy)
}

// Plain is a Table of the types themselves.
func Plain(definitions []traces.Type) (*Table[datatype.Type], error) { return New(definitions, itself) }

func itself(_ traces.TypeID, t *datatype.Type) *datatype.Type { return t }

// All returns every type built.
func All(definitions []traces.Type) ([]*datatype.Type, error) {
	t := &Table[datatype.Type]{entries: make([]*datatype.Type, len(definitions)), definitions: definitions, describe: itself}
	if err := t.build(len(definitions)); err != nil {
		return nil, err
	}
	return t.entries, nil
}

func (t *Table[T]) build(keptFromStart int) error {
	parts := map[string]bool{}
	for _, def := range t.definitions[min(keptFromStart, len(t.definitions)):] {
		for word := range strings.FieldsFuncSeq(def.Expr, isPunctuation) {
			if strings.Trim(word, "0123456789") != "" {
				parts[word] = true
			}
		}
	}
	unbuiltFrom := keptFromStart
	for id, def := range t.definitions {
		// One that hides a name would change what the types before it mean.
		for ; unbuiltFrom < id && t.scope.Lookup(def.Name) != nil; unbuiltFrom++ {
			if t.entries[unbuiltFrom] == nil {
				t.rebuild(traces.TypeID(unbuiltFrom))
			}
		}
		name := def.Name
		stays := id < keptFromStart || len(def.Expr) > shortExpression || parts[name] ||
			strings.ContainsFunc(name, isPunctuation) || name != "" && (name[0] <= '9' || t.scope.Lookup(name) != nil)
		if !stays {
			name = ""
		}
		made, err := t.scope.Define(name, def.Expr, (*datatype.Bounds)(def.Library))
		switch {
		case err != nil && def.Line > 0:
			return fmt.Errorf("line %d: type %.80q: %w", def.Line, def.Expr, err)
		case err != nil:
			return fmt.Errorf("type %.80q: %w", def.Expr, err)
		case stays || made.Deviates():
			t.entries[id] = t.describe(traces.TypeID(id), made)
		}
	}
	return nil
}

func isPunctuation(c rune) bool {
	return c != '_' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
}

// At returns what is kept for a type.
func (t *Table[T]) At(id traces.TypeID) *T {
	if entry := t.entries[id]; entry != nil {
		return entry
	}
	return t.bringBack(id)
}

func (t *Table[T]) bringBack(id traces.TypeID) *T {
	if t.recent = append(t.recent, id); len(t.recent) > roomy {
		t.entries[t.recent[0]], t.recent = nil, t.recent[1:]
	}
	return t.rebuild(id)
}

func (t *Table[T]) rebuild(id traces.TypeID) *T {
	def := &t.definitions[id]
	made, _ := t.scope.Define("", def.Expr, (*datatype.Bounds)(def.Library)) // it has been built before
	t.entries[id] = t.describe(id, made)
	return t.entries[id]
}

// Built yields the types that are built now.
func (t *Table[T]) Built(yield func(traces.TypeID) bool) {
	for id, entry := range t.entries {
		if entry != nil && !yield(traces.TypeID(id)) {
			return
		}
	}
}
