package cases

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leanovate/gopter"
)

// smallSize is the size that shrinking heads for. An empty message is a special case, and not the simplest.
const smallSize = 8

// Shrinker is gopter's shrinker for a *Case. Whatever it offers has been legalized.
func Shrinker(value any) gopter.Shrink {
	s := &shrinker{from: value.(*Case)}
	s.listEdits()
	return s.next
}

// next never offers a misaligned type in place of none, since a fault that needs one is disputed.
func (s *shrinker) next() (any, bool) {
	for len(s.edits) > 0 {
		c := s.from.Clone()
		s.edits[0](c)
		s.edits = s.edits[1:]
		if c.Legalize(); !c.isMisaligned() || s.from.isMisaligned() {
			return c, true
		}
	}
	return nil, false
}

func (c *Case) isMisaligned() (misaligned bool) {
	for t := range c.types {
		misaligned = misaligned || IsMisaligned((*t).Spec)
	}
	return misaligned
}

// types yields the place of each type that the case has.
func (c *Case) types(yield func(**Type) bool) {
	for _, e := range c.Episodes {
		for i := range e.Messages {
			for _, t := range []**Type{&e.Messages[i].SendType, &e.Messages[i].RecvType} {
				if *t != nil && !yield(t) {
					return
				}
			}
		}
	}
}

type shrinker struct {
	from  *Case
	edits []func(*Case)
}

func (s *shrinker) add(edit func(*Case)) { s.edits = append(s.edits, edit) }

// shorten offers a list as each half, and then without each item.
func shorten[T any](s *shrinker, list func(*Case) *[]T, cut func(c *Case, from, to int)) {
	n := len(*list(s.from))
	for width := n / 2; width > 0; width /= 2 {
		for from := 0; from < n; from += width {
			s.add(func(c *Case) {
				to := min(from+width, n)
				*list(c) = slices.Delete(*list(c), from, to)
				if cut != nil {
					cut(c, from, to)
				}
			})
		}
	}
}

// reset offers a field at its zero value.
func reset[T comparable](s *shrinker, field func(*Case) *T) {
	var zero T
	if *field(s.from) != zero {
		s.add(func(c *Case) { *field(c) = zero })
	}
}

func (s *shrinker) listEdits() {
	// Each step that still crashes costs a launch, so the boldest come first.
	for i := range s.from.Episodes {
		if len(s.from.Episodes) > 1 {
			s.add(func(c *Case) { c.Episodes = c.Episodes[i : i+1] })
		}
	}
	shorten(s, func(c *Case) *[]Episode { return &c.Episodes }, nil)
	for way := 0; way < 3 && s.from.isMisaligned(); way++ {
		s.add(func(c *Case) {
			for t := range c.types {
				if IsMisaligned((*t).Spec) {
					*t = &Type{alignedSpecs((*t).Spec)[way]}
				}
			}
		})
	}
	for i := range s.from.Episodes {
		s.editEpisode(func(c *Case) *Episode { return &c.Episodes[i] })
	}
}

func (s *shrinker) editEpisode(e func(*Case) *Episode) {
	for i := range e(s.from).Messages {
		for _, keepTypes := range []bool{false, true} {
			s.add(func(c *Case) {
				old := e(c)
				m := Message{Bytes: old.Messages[i].Bytes, Slack: old.Messages[i].Slack, Access: old.Messages[i].Access}
				if keepTypes {
					m.SendType, m.RecvType, m.Elements = old.Messages[i].SendType, old.Messages[i].RecvType, old.Messages[i].Elements
				}
				*old = Episode{Kind: old.Kind, Call: old.Call, To: old.To, InPlace: old.InPlace, Op: old.Op, Messages: []Message{m},
					Operand: old.Operand, Draw: old.Draw, Epoch: Epoch{Sync: old.Sync}}
			})
		}
	}
	shorten(s, func(c *Case) *[]Message { return &e(c).Messages }, nil)
	shorten(s, func(c *Case) *[]uint32 { return &e(c).Accesses }, nil)
	shorten(s, func(c *Case) *[]Step { return &e(c).Steps }, func(c *Case, from, to int) {
		for i := range e(c).Steps {
			if step := &e(c).Steps[i]; step.Target >= to {
				step.Target -= to - from
			}
		}
	})
	old := e(s.from)
	if len(old.Accesses) == 1 {
		for _, seed := range plainerAccesses(s.from.Ranks, old.Accesses[0]) {
			s.add(func(c *Case) { e(c).Accesses[0] = seed })
		}
	}
	for i := range old.Steps {
		reset(s, func(c *Case) *uint32 { return &e(c).Steps[i].Context })
		reset(s, func(c *Case) *int32 { return &e(c).Steps[i].Source })
		reset(s, func(c *Case) *int32 { return &e(c).Steps[i].Tag })
	}
	reset(s, func(c *Case) *uint16 { return &e(c).Draw })
	if len(old.Messages) == 0 {
		return
	}
	// A fault of a datatype or a protocol is named after the plainest episode that shows it.
	for _, kind := range []string{Pack, Exchange} {
		if old.Kind != kind && old.Kind != Pack {
			s.add(func(c *Case) {
				*e(c) = Episode{Kind: kind, To: old.To, Comm: old.Comm, Arrival: old.Arrival,
					Completion: old.Completion, Messages: e(c).Messages}
				e(c).LargeCount = old.LargeCount
				if m := &e(c).Messages[0]; old.Kind == Restart {
					m.Send, m.Receive = "send-init", "recv-init"
				} else if old.Call == "sendrecv_replace" || old.InPlace {
					m.RecvType = cmp.Or(m.RecvType, m.SendType)
					m.SendType = m.RecvType
				}
			})
		}
	}
	if old.Kind == Ring && old.Call != "sendrecv" {
		s.add(func(c *Case) { e(c).Call = "sendrecv" })
	}
	reset(s, func(c *Case) *string { return &e(c).Comm })
	reset(s, func(c *Case) *string { return &e(c).Arrival })
	reset(s, func(c *Case) *string { return &e(c).Completion })
	for _, plainer := range []string{"waitall", "waitany", "testall"} {
		if old.Completion == "" || old.Completion == plainer {
			break
		}
		s.add(func(c *Case) { e(c).Completion = plainer })
	}
	reset(s, func(c *Case) *string { return &e(c).Op })
	reset(s, func(c *Case) *string { return &e(c).Operand })
	reset(s, func(c *Case) *string { return &e(c).Other })
	reset(s, func(c *Case) *string { return &e(c).Sync })
	reset(s, func(c *Case) *int { return &e(c).SendCuts })
	reset(s, func(c *Case) *int { return &e(c).RecvCuts })
	if old.Everyone { // the fault may lie at another target than the one that is left
		s.add(func(c *Case) { e(c).Everyone, e(c).To = false, old.To+1 })
	}
	if old.Persistent {
		s.add(func(c *Case) { e(c).Persistent, e(c).Nonblocking = false, true })
	}
	for feature := range old.switches() {
		reset(s, func(c *Case) *bool { return maps.Collect(e(c).switches())[feature] })
	}
	reset(s, func(c *Case) *bool { return &e(c).Late })
	reset(s, func(c *Case) *bool { return &e(c).HighTags })
	reset(s, func(c *Case) *bool { return &e(c).Nonblocking })
	reset(s, func(c *Case) *bool { return &e(c).InPlace })
	reset(s, func(c *Case) *int64 { return &e(c).Fragment })
	reset(s, func(c *Case) *int { return &e(c).To })
	for i := range old.Messages {
		s.editMessage(func(c *Case) *Message { return &e(c).Messages[i] })
	}
}

func (s *shrinker) editMessage(m func(*Case) *Message) {
	old := *m(s.from)
	set := func(edit func(*Message)) { s.add(func(c *Case) { edit(m(c)) }) }
	set(func(m *Message) {
		*m = Message{Bytes: m.Bytes, Slack: m.Slack, SendType: m.SendType, RecvType: m.RecvType, Access: m.Access}
	})
	set(func(m *Message) { m.SendType, m.RecvType = nil, nil })
	reset(s, func(c *Case) **Type { return &m(c).SendType })
	reset(s, func(c *Case) **Type { return &m(c).RecvType })
	reset(s, func(c *Case) *string { return &m(c).Mode })
	reset(s, func(c *Case) *string { return &m(c).Send })
	reset(s, func(c *Case) *string { return &m(c).Receive })
	reset(s, func(c *Case) *bool { return &m(c).AnySource })
	reset(s, func(c *Case) *bool { return &m(c).AnyTag })
	reset(s, func(c *Case) *bool { return &m(c).Elements })
	reset(s, func(c *Case) *bool { return &m(c).Request })
	reset(s, func(c *Case) *int { return &m(c).From })
	reset(s, func(c *Case) *int { return &m(c).Tag })
	reset(s, func(c *Case) *int { return &m(c).Order })
	reset(s, func(c *Case) *int64 { return &m(c).Slack })
	if old.Send != "" {
		set(func(m *Message) { m.Send = "isend" })
	}
	if old.Receive != "" && old.Receive != "irecv" {
		set(func(m *Message) { m.Receive = "irecv" })
	}
	if plainer := map[string]string{"iprobe": "probe", "improbe": "mprobe"}[old.Receive]; plainer != "" {
		set(func(m *Message) { m.Receive = plainer })
	}
	for _, slack := range []int64{old.Slack / max(old.Slack, -old.Slack, 1), old.Slack / 2} {
		if slack != 0 {
			set(func(m *Message) { m.Slack = slack })
		}
	}
	for _, size := range []int64{smallSize, 64, 512, s.from.EagerLimit, old.Bytes / 2, old.Bytes * 3 / 4} {
		if size >= smallSize && size < old.Bytes || size == smallSize {
			set(func(m *Message) { m.Bytes = size })
		}
	}
	s.editType(old.SendType, func(c *Case, t *Type) { m(c).SendType = t })
	s.editType(old.RecvType, func(c *Case, t *Type) { m(c).RecvType = t })
}

func (s *shrinker) editType(old *Type, set func(*Case, *Type)) {
	if !old.isOwn() {
		return
	}
	if !old.Predefined() {
		s.add(func(c *Case) { set(c, gapped) })
	}
	for _, spec := range simplerSpecs(old.Spec) {
		s.add(func(c *Case) { set(c, &Type{spec}) })
	}
}
