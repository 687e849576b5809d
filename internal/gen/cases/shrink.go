package cases

import (
	"cmp"
	"slices"

	"github.com/leanovate/gopter"
)

// smallSize is the size that shrinking heads for. An empty message is a special case, and not the simplest.
const smallSize = 8

// Shrinker is gopter's shrinker for a *Case. Whatever it offers has been legalized.
func Shrinker(value any) gopter.Shrink {
	s := &shrinker{from: value.(*Case)}
	s.listEdits()
	return func() (any, bool) {
		if len(s.edits) == 0 {
			return nil, false
		}
		c := s.from.Clone()
		s.edits[0](c)
		s.edits = s.edits[1:]
		c.Legalize()
		return c, true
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
	for i := range s.from.Episodes {
		s.editEpisode(func(c *Case) *Episode { return &c.Episodes[i] })
	}
}

func (s *shrinker) editEpisode(e func(*Case) *Episode) {
	for i := range e(s.from).Messages {
		for _, keepTypes := range []bool{false, true} {
			s.add(func(c *Case) {
				old := e(c)
				m := Message{Bytes: old.Messages[i].Bytes, Slack: old.Messages[i].Slack}
				if keepTypes {
					m.SendType, m.RecvType, m.Elements = old.Messages[i].SendType, old.Messages[i].RecvType, old.Messages[i].Elements
				}
				*old = Episode{Kind: old.Kind, Call: old.Call, To: old.To, InPlace: old.InPlace, Op: old.Op, Messages: []Message{m}}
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
	if len(old.Messages) == 0 {
		return
	}
	// A fault of a datatype or a protocol is named after the plainest episode that shows it.
	for _, kind := range []string{Pack, Exchange} {
		if old.Kind != kind && old.Kind != Pack {
			s.add(func(c *Case) {
				*e(c) = Episode{Kind: kind, To: old.To, Comm: old.Comm, Arrival: old.Arrival,
					Completion: old.Completion, Messages: e(c).Messages}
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
		*m = Message{Bytes: m.Bytes, Slack: m.Slack, SendType: m.SendType, RecvType: m.RecvType}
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
