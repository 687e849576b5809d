package cases

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/internal/gen/operand"
)

// The methods that take another episode copy from it what their own kind allows.

func (e *Episode) legalizeCollective(from *Episode, m *Message) {
	neighbors, reduces := slices.Contains(Neighborhoods, e.Call), slices.Contains(Reductions, e.Call)
	switch {
	case neighbors && !slices.Contains(Topologies, e.Comm):
		e.Comm = Topologies[0]
	case e.Comm == "inter" && (e.Call == "scan" || e.Call == "exscan"):
		e.Comm = "dup"
	}
	m.Slack = 0
	e.Persistent, e.Nonblocking, e.Again = from.Persistent, from.Nonblocking && !from.Persistent, from.Again && from.Persistent
	e.Wildcard, e.LargeCount = from.Wildcard && e.Comm != "inter", e.LargeCount && e.Call != "barrier"
	if e.Nonblocking || e.Persistent {
		e.Completion, e.Late = from.Completion, from.Late && !e.Wildcard && !e.Again
	}
	e.InPlace = from.InPlace && e.Call != "barrier" && e.Call != "bcast" && !neighbors && e.Comm != "inter"
	if !reduces && e.Call != "barrier" {
		return
	}
	spaced := m.SendType != nil
	m.SendType, m.RecvType = nil, nil
	if reduces && from.Op != "replace" && from.Op != "no_op" {
		e.Op = from.Op
	}
	switch {
	case e.Op == "user" && spaced:
		m.SendType = Spaced
	case reduces && e.Op != "user" && (from.Operand != "" || e.Op != "" && !slices.Contains(basicOps, e.Op)):
		e.Operand, e.Draw = allowing(from.Operand, e.Op), from.Draw
		e.Inexact = from.Inexact && e.Operation().Rounds(e.Operation().Op)
	}
}

// allowing returns a type if all the operators are defined on it, and otherwise the plainest on which they are.
func allowing(name string, ops ...string) string {
	for _, t := range slices.Concat([]*operand.Type{operand.Named(name)}, operand.Types) {
		if t != nil && !slices.ContainsFunc(ops, func(op string) bool { return !t.Allows(cmp.Or(op, "sum")) }) {
			return t.Name
		}
	}
	return ""
}

func (e *Episode) legalizeIsolation(from *Episode, m *Message) {
	hasEveryone := func(comm string) bool {
		return !slices.Contains([]string{"subset", "inter", "overtaking", "cart-2", "cart-torus"}, comm)
	}
	if !hasEveryone(e.Comm) || e.Comm == "" {
		e.Comm = "dup"
	}
	if hasEveryone(from.Other) && from.Other != e.Comm {
		e.Other = from.Other
	}
	*m = Message{Bytes: max(m.Bytes, smallSize)}
	if own := from.Messages[0]; e.Call == "envelopes" {
		m.From, m.Receive, m.AnySource, m.AnyTag = own.From, own.Receive, own.AnySource, own.AnyTag
	}
}

// intra leaves a window or a file only the communicators that differ in their ranks.
func intra(comm string) string {
	if comm == "reversed" || comm == "subset" {
		return comm
	}
	return ""
}

// plainType drops a type with a trait. Messages find what libraries get wrong in those, and at less cost.
func plainType(t *Type, layout bool) *Type {
	if t == nil || len(TraitsOf(t.Spec)) > 0 || IsMisaligned(t.Spec) {
		return nil
	}
	if layout && (t.Predefined() || t.String() != t.Over("char", 1).String()) {
		return nil
	}
	return t
}

func (e *Episode) legalizeFile(from *Episode, m *Message) {
	e.Comm, e.Interleaved = intra(e.Comm), from.Interleaved
	if t := operand.Named(from.Operand); t != nil && t.Group != operand.Pair && t.Extent <= 8 {
		e.Operand = t.Name
	}
	*m = Message{Bytes: m.Bytes, Tag: from.Messages[0].Tag, SendType: plainType(m.SendType, true), RecvType: plainType(m.RecvType, true)}
}

func (e *Episode) legalizeWindow() {
	kept := Episode{Kind: Window, Call: e.Call, Comm: intra(e.Comm), To: e.To, LargeCount: e.LargeCount, Epoch: e.Epoch}
	kept.Sync = cmp.Or(e.Sync, Syncs[0])
	kept.Asserts, kept.Units = e.Asserts && kept.Sync != "lock-exclusive", e.Units && e.Call != "win_create_dynamic"
	var ops []string
	for _, m := range e.Messages {
		m = Message{From: m.From, Bytes: m.Bytes, SendType: m.SendType, RecvType: m.RecvType,
			Access: cmp.Or(m.Access, Accesses[0]), Request: m.Request && kept.Passive()}
		switch {
		case m.Access == "compare_and_swap" && (e.Op == "maxloc" || e.Op == "minloc"):
			m.Access = "fetch_and_op"
		case m.Access == "accumulate" && e.Op == "no_op":
			m.Access = "get_accumulate"
		}
		if m.Access == "fetch_and_op" || m.Access == "compare_and_swap" {
			m = Message{From: m.From, Access: m.Access, Bytes: smallSize}
		}
		if m.Access == "compare_and_swap" {
			ops = append(ops, m.Access)
		} else if m.Accumulates() && e.Op != "user" {
			kept.Op, ops = e.Op, append(ops, e.Op)
		} else if m.Accumulates() {
			ops = append(ops, "sum")
		}
		if e.Everyone {
			m.From = 0
		}
		kept.Messages = append(kept.Messages, m)
	}
	if len(ops) > 0 {
		kept.Operand, kept.Draw, kept.Again = allowing(e.Operand, ops...), e.Draw, e.Again && !e.Everyone
	}
	for i := range kept.Messages {
		m := &kept.Messages[i]
		m.SendType, m.RecvType = plainType(m.SendType, m.Accumulates()), plainType(m.RecvType, m.Accumulates())
		if m.Accumulates() && kept.Operation().Group == operand.Pair { // a pair is not one basic type (12.3.4.1)
			m.SendType, m.RecvType = nil, nil
		}
	}
	*e = kept
}
