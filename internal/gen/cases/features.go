package cases

import (
	"iter"
	"slices"

	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/promises"
)

// HugeSize is where a message counts as huge.
const HugeSize = 4 << 20

// PaddedPair is the feature of an accumulate on pairs that have padding, such as MPI_DOUBLE_INT.
const PaddedPair = "padded-pair"

// AllFeatures lists every name that Features can return.
func AllFeatures() []string {
	return slices.Concat(
		kinds, Modes, SendStyles, ReceiveStyles, Completions, calls[Ring],
		[]string{
			"cancel-unmatched", "cancel-receive", "cancel-send", "any-source", "any-tag",
			"expected", "unexpected", "several", "many", "reordered",
			"get-elements", "self", "late", "high-tags", "empty", "large", "huge", "partial", "truncation",
			"nonblocking", "in-place", "fragments", "typed", "derived", Misaligned, PaddedPair,
			"reduction", "neighbor", "inexact", "again", "persistent", "large-count", "wildcard-pending", "partitions", "parrived",
			"interleaved", "asserts", "everyone", "reuse", "units", "odd-size", "request", promises.Threads, promises.Fortran,
		},
		calls[Isolation], calls[Partitioned], calls[Window], Syncs, Accesses, calls[File], calls[Promise], prefixed("type-", operand.Names()),
		prefixed("comm-", Comms), Collectives, prefixed("op-", Ops), Constructors, Traits,
		prefixed("armci-", append([]string{"strided", "vector"}, transfers...)),
		prefixed("queue-", []string{"post", "arrive", "probe", "claim", "cancel"}),
	)
}

func prefixed(prefix string, names []string) (list []string) {
	for _, name := range names {
		list = append(list, prefix+name)
	}
	return list
}

// Features names what an episode uses, sorted.
func (c *Case) Features(episode int) []string {
	e := &c.Episodes[episode]
	names := []string{e.Kind, e.Arrival, e.Completion, e.Sync}
	add := func(name string, has bool) {
		if has {
			names = append(names, name)
		}
	}
	add(e.Call, e.Kind != Cancel)
	add("cancel-"+e.Call, e.Kind == Cancel)
	add("comm-"+e.Comm, e.Comm != "")
	add("op-"+e.Op, e.Op != "")
	add("comm-"+e.Other, e.Other != "")
	add("type-"+e.Operand, e.Operand != "")
	add(PaddedPair, e.Operand != "" && e.Kind == Window && e.Operation().HasGap())
	add("reduction", slices.Contains(Reductions, e.Call))
	add("neighbor", slices.Contains(Neighborhoods, e.Call))
	add("partitions", e.SendCuts+e.RecvCuts > 0)
	for name, set := range e.switches() {
		add(name, *set)
	}
	if e.Kind == Promise {
		names = append(names, promises.Named(e.Call).Family)
	}
	add("late", e.Late)
	add("high-tags", e.HighTags)
	add("nonblocking", e.Nonblocking)
	add("in-place", e.InPlace)
	add("fragments", e.Fragment > 0)
	add("several", len(e.Messages) > 1)
	add("many", len(e.Messages) > 8)
	add("reordered", !slices.IsSorted(e.Posting()))
	for _, m := range e.Messages {
		names = slices.Concat(names, []string{m.Mode, m.Send, m.Receive, m.Access}, m.SendType.features(), m.RecvType.features())
		add("any-source", m.AnySource)
		add("any-tag", m.AnyTag)
		add("get-elements", m.Elements)
		add("request", m.Request)
		add("self", m.From < 0)
		add("empty", m.Bytes == 0)
		add("large", m.Bytes > max(c.EagerLimit, smallSize))
		add("huge", m.Bytes >= HugeSize)
		add("partial", m.Slack > 0)
		add("truncation", m.Slack < 0)
	}
	for _, s := range e.Steps {
		add("queue-"+s.Call, true)
		add("any-source", s.Source < 0)
		add("any-tag", s.Tag < 0)
	}
	if e.Kind == OneSided {
		names = append(names, accessFeatures(c.Ranks, *e)...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// switches yields the choices of yes or no that only a Profile with Whole makes, by their features.
func (e *Episode) switches() iter.Seq2[string, *bool] {
	return func(yield func(string, *bool) bool) {
		_ = yield("inexact", &e.Inexact) && yield("again", &e.Again) && yield("persistent", &e.Persistent) &&
			yield("large-count", &e.LargeCount) && yield("wildcard-pending", &e.Wildcard) && yield("parrived", &e.Parrived) &&
			yield("interleaved", &e.Interleaved) && yield("asserts", &e.Asserts) && yield("everyone", &e.Everyone) &&
			yield("reuse", &e.Reuse) && yield("units", &e.Units) && yield("odd-size", &e.OddSize)
	}
}

// Used names what any episode uses, sorted.
func (c *Case) Used() (names []string) {
	for episode := range c.Episodes {
		names = append(names, c.Features(episode)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// WithoutImplied drops the kinds of episode that another feature of a list implies.
func WithoutImplied(features []string) []string {
	implying := map[string][]string{
		Window: slices.Concat(calls[Window], Syncs, Accesses), File: calls[File], Partitioned: calls[Partitioned], Isolation: calls[Isolation],
	}
	return slices.DeleteFunc(slices.Clone(features), func(name string) bool {
		return slices.ContainsFunc(implying[name], func(other string) bool { return slices.Contains(features, other) })
	})
}
