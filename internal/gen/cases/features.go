package cases

import "slices"

// HugeSize is where a message counts as huge.
const HugeSize = 4 << 20

// AllFeatures lists every name that Features can return.
func AllFeatures() []string {
	return slices.Concat(
		[]string{Exchange, Race, Restart, Ring, Cancel, Null, Pack, Collective, Queues, OneSided},
		Modes, SendStyles, ReceiveStyles, Completions, calls[Ring],
		[]string{
			"cancel-unmatched", "cancel-receive", "cancel-send", "any-source", "any-tag",
			"expected", "unexpected", "several", "many", "reordered",
			"get-elements", "self", "late", "high-tags", "empty", "large", "huge", "partial", "truncation",
			"nonblocking", "in-place", "fragments", "typed", "derived",
		},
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
	names := []string{e.Kind, e.Arrival, e.Completion}
	add := func(name string, has bool) {
		if has {
			names = append(names, name)
		}
	}
	add(e.Call, e.Kind != Cancel)
	add("cancel-"+e.Call, e.Kind == Cancel)
	add("comm-"+e.Comm, e.Comm != "")
	add("op-"+e.Op, e.Op != "")
	add("late", e.Late)
	add("high-tags", e.HighTags)
	add("nonblocking", e.Nonblocking)
	add("in-place", e.InPlace)
	add("fragments", e.Fragment > 0)
	add("several", len(e.Messages) > 1)
	add("many", len(e.Messages) > 8)
	add("reordered", !slices.IsSorted(e.Posting()))
	for _, m := range e.Messages {
		names = slices.Concat(names, []string{m.Mode, m.Send, m.Receive}, m.SendType.features(), m.RecvType.features())
		add("any-source", m.AnySource)
		add("any-tag", m.AnyTag)
		add("get-elements", m.Elements)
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
