package cases

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/gen/operand"
)

// The limits of a case.
const (
	MaxRanks      = 256
	MaxBytes      = 16 << 20
	maxEpisodes   = 32
	maxMessages   = 48
	maxSteps      = 4096
	maxPartitions = 8
	// TagsPerEpisode keeps episodes apart: each has that many tags of its own.
	TagsPerEpisode = 200
)

// Validate refuses what no generator makes, as a file may hold it.
func (c *Case) Validate() error {
	if c.Ranks < 2 || c.Ranks > MaxRanks || len(c.Episodes) == 0 || len(c.Episodes) > maxEpisodes {
		return fmt.Errorf("a case has 2 to %d ranks and 1 to %d episodes", MaxRanks, maxEpisodes)
	}
	for i := range c.Episodes {
		if err := c.Episodes[i].validate(); err != nil {
			return fmt.Errorf("episode %d: %w", i, err)
		}
	}
	return nil
}

func oneOf(field, value string, choices []string) error {
	if value != "" && !slices.Contains(choices, value) {
		return fmt.Errorf("%s %q is not one of %q", field, value, choices)
	}
	return nil
}

func (e *Episode) validate() error {
	problems := []error{
		oneOf("kind", e.Kind, kinds),
		oneOf("call", e.Call, calls[e.Kind]), oneOf("comm", e.Comm, Comms), oneOf("completion", e.Completion, Completions),
		oneOf("arrival", e.Arrival, []string{"expected", "unexpected"}), oneOf("op", e.Op, Ops),
		oneOf("operand", e.Operand, operand.Names()), oneOf("other", e.Other, Comms), oneOf("sync", e.Sync, Syncs),
	}
	require := func(ok bool, text string) {
		if !ok {
			problems = append(problems, errors.New(text))
		}
	}
	require(e.Kind != "" && (e.Call != "" || calls[e.Kind] == nil), "its kind or call is missing")
	require(len(e.Messages) > 0 || e.Kind == Queues || e.Kind == OneSided || e.Kind == Promise, "it has no message")
	require(len(e.Messages) <= maxMessages && len(e.Steps) <= maxSteps && len(e.Accesses) <= maxMessages, "it is too long")
	require(e.To >= 0 && e.Fragment >= 0 && min(e.SendCuts, e.RecvCuts) >= 0, "a number is negative")
	require(max(e.SendCuts, e.RecvCuts) < maxPartitions, "it has too many partitions")
	for _, m := range e.Messages {
		problems = append(problems, oneOf("mode", m.Mode, Modes), oneOf("send", m.Send, SendStyles),
			oneOf("receive", m.Receive, ReceiveStyles), oneOf("access", m.Access, Accesses))
		require(m.Bytes >= 0 && max(m.Bytes, m.Slack, -m.Slack) <= MaxBytes && m.Tag >= 0 &&
			m.Tag < TagsPerEpisode/2, "a size or tag is out of range")
	}
	for _, s := range e.Steps {
		problems = append(problems, oneOf("call", s.Call, []string{"post", "arrive", "probe", "claim", "cancel"}))
		require(s.Call != "" && min(s.Source, s.Tag) >= -1 && (s.Call != "arrive" || min(s.Source, s.Tag) >= 0),
			"a step has no call, or a wrong envelope")
	}
	return errors.Join(problems...)
}

// Legalize changes whatever could deadlock or match in two ways, and clears
// what has no effect. Generator and shrinker may therefore set any field freely.
func (c *Case) Legalize() {
	for i := range c.Episodes {
		e := &c.Episodes[i]
		for j := range e.Messages {
			m := &e.Messages[j]
			if m.Slack < 0 && (m.Bytes == 0 || e.Kind != Exchange) {
				m.Slack = 0
			}
			if e.Comm == "inter" {
				m.From = max(m.From, 0)
			}
			if e.Kind != Window {
				m.Access, m.Request = "", false
			}
		}
		switch e.Kind {
		case Exchange, Race:
			*e = Episode{Kind: e.Kind, Comm: e.Comm, To: e.To, Messages: e.Messages, Arrival: e.Arrival,
				Completion: e.Completion, Late: e.Late, HighTags: e.HighTags, LargeCount: e.LargeCount}
			e.legalizeExchange(c.Ranks)
		case Window:
			e.legalizeWindow()
		case Promise:
			*e = Episode{Kind: e.Kind, Call: e.Call, Draw: e.Draw}
		case Queues, OneSided:
		default:
			e.legalizeSingle()
		}
	}
}

func (e *Episode) legalizeSingle() {
	m := e.Messages[0]
	plain := Message{Elements: m.Elements && e.Kind == Ring, Bytes: m.Bytes,
		Slack: m.Slack, SendType: m.SendType, RecvType: m.RecvType}
	kept := Episode{Kind: e.Kind, Call: e.Call, Comm: e.Comm, To: e.To, LargeCount: e.LargeCount}
	switch e.Kind {
	case Restart:
		kept.Completion, plain.From = e.Completion, m.From
		if m.Mode != "rsend" {
			plain.Mode = m.Mode
		}
	case Cancel:
		kept.Completion, plain.From = e.Completion, max(m.From, 0)
	case Null:
		kept.Completion, plain.Receive = e.Completion, m.Receive
	case Pack:
		kept.Comm, kept.To, kept.Fragment, kept.LargeCount, plain.Slack = "", 0, e.Fragment, false, 0
	case Ring:
		if e.Call == "sendrecv_replace" {
			plain.RecvType, plain.Slack = nil, 0
		}
	case Collective:
		kept.legalizeCollective(e, &plain)
	case Isolation:
		kept.legalizeIsolation(e, &plain)
	case Partitioned:
		kept.SendCuts, kept.RecvCuts, kept.Parrived, kept.Again, kept.LargeCount = e.SendCuts, e.RecvCuts, e.Parrived, e.Again, false
		kept.Completion, plain.From, plain.Slack = e.Completion, max(m.From, 0), 0
	case File:
		kept.legalizeFile(e, &plain)
	}
	if kept.Comm == "inter" && e.Kind == Ring || kept.Comm == "overtaking" {
		kept.Comm = "dup"
	}
	kept.Messages = []Message{plain}
	*e = kept
}

func (e *Episode) legalizeExchange(ranks int) {
	if e.Kind == Race {
		e.legalizeRace()
	} else {
		e.pinMatching(ranks)
	}
	inOrder, requests := slices.IsSorted(e.Posting()), false
	for i := range e.Messages {
		m := &e.Messages[i]
		if e.Arrival != "expected" && m.Mode == "rsend" {
			m.Mode = ""
		}
		if e.Arrival == "expected" && m.Receive != "recv-init" {
			m.Receive = "irecv"
		}
		mayBlock := e.Arrival == "expected" || m.Mode == "bsend" || e.Arrival == "" && inOrder && m.From >= 0
		if m.Send == "" && !mayBlock {
			m.Send = "isend"
		}
		if m.Send == "request-free" && m.Slack < 0 {
			m.Send = "isend"
		}
		requests = requests || m.Send == "isend" || m.Send == "send-init" || m.Receive == "irecv" ||
			m.Receive == "recv-init" || m.Receive == "improbe"
	}
	e.Late = e.Late && requests && !e.Fenced()
	if !requests {
		e.Completion = ""
	}
}

// legalizeRace makes every receive fit every message, so that any matching completes.
func (e *Episode) legalizeRace() {
	if e.Comm == "overtaking" {
		e.Comm = "dup"
	}
	first := e.Messages[0]
	for i := range e.Messages {
		m := &e.Messages[i]
		m.From, m.Order, m.Slack = max(m.From, 0), 0, 0
		m.AnySource, m.AnyTag, m.SendType, m.RecvType = true, first.AnyTag, first.SendType, first.RecvType
		if !m.AnyTag {
			m.Tag = 0
		}
		if m.Receive == "probe" || m.Receive == "iprobe" {
			m.Receive = ""
		}
	}
}

// pinMatching narrows each receive, in posting order, until its own message is the only one that it can get.
func (e *Episode) pinMatching(ranks int) {
	taken := make([]bool, len(e.Messages))
	for _, i := range e.Posting() {
		m := &e.Messages[i]
		from, _ := e.Ends(m, ranks)
		rival := func(sameSender bool) bool {
			for j := range e.Messages {
				other, _ := e.Ends(&e.Messages[j], ranks)
				ahead := j < i || !sameSender || e.Comm == "overtaking"
				if j != i && !taken[j] && (other == from) == sameSender && ahead && (m.AnyTag || e.Messages[j].Tag == m.Tag) {
					return true
				}
			}
			return false
		}
		m.AnyTag = m.AnyTag && e.Comm != "overtaking" && !rival(true)
		for tag := 0; rival(true); tag++ {
			if !slices.ContainsFunc(e.Messages, func(other Message) bool { return other.Tag == tag }) {
				m.Tag = tag
			}
		}
		m.AnySource = m.AnySource && !rival(false)
		taken[i] = true
	}
}
