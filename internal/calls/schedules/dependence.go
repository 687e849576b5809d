package schedules

import (
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/traces"
)

// content is what a program that ignores a status can know of a message. Its tag is AnyTag, or the one asked for.
type content struct {
	box, tag int32
	bytes    int64
	digest   uint32
}

// findBlind marks the wildcards that do not tell the program their sender, since it ignores the status and another rank
// sends the same bytes. One is blind if every message that fits it has those bytes, so that no choice changes anything it sees.
func (pl *plan) findBlind() {
	if !slices.ContainsFunc(pl.Ops, func(o program.Op) bool { return o.Unseen }) {
		return
	}
	const several = program.AnyPeer
	senders, kinds := map[content]rank{}, map[content]int{}
	for id := range pl.Ops {
		o, box := &pl.Ops[id], pl.roles[id].box
		if o.Side != calltext.Send || !o.Matches() {
			continue
		}
		for _, tag := range [...]int32{o.Tag, traces.AnyTag} {
			switch first, seen := senders[content{box, tag, o.Bytes, o.Digest}]; {
			case !o.HasDigest && o.Bytes > 0:
				kinds[content{box: box, tag: tag}] += 2
			case !seen:
				senders[content{box, tag, o.Bytes, o.Digest}] = o.Rank
				kinds[content{box: box, tag: tag}]++
			case first != o.Rank:
				senders[content{box, tag, o.Bytes, o.Digest}] = several
			}
		}
	}
	for id := range pl.Ops {
		if o, role := &pl.Ops[id], &pl.roles[id]; o.Unseen && o.Partner != noOp && !o.CancelTried {
			got := &pl.Ops[o.Partner]
			role.anonymous = senders[content{role.box, o.Tag, got.Bytes, got.Digest}] == several
			role.blind = kinds[content{box: role.box, tag: o.Tag}] == 1
		}
	}
}

// findDependence looks for calls whose peer is the sender that the rank's latest choice brought.
func (pl *plan) findDependence(r rank) {
	var wildcards []opID // that the latest call with any completed
	var probe = noOp
	chooser, chosen := program.Point{Index: -1}, map[rank]bool{}
	for index := range pl.Calls[r] {
		c, at := &pl.Calls[r][index], program.Point{Rank: r, Index: int32(index)}
		first, end := c.Posted()
		for id := first; id < end; id++ {
			o := &pl.Ops[id]
			if !o.Matches() {
				continue
			}
			if chosen[o.Target] {
				pl.fixedChoice[chooser] = true
			}
			for _, w := range wildcards {
				if pl.Ops[w].Source == o.Target {
					pl.roles[id].follows, pl.roles[w].served = w, true
				}
			}
			pl.roles[id].sized = o.Takes && (o.Name.Probes() || (probe != noOp && pl.Ops[probe].Source == o.Target))
			if o.Name.Probes() && !o.Takes {
				probe = id
			} else if pl.roles[id].sized {
				probe = noOp
			}
		}
		fresh := true
		for _, w := range pl.Waits(c) {
			o := &pl.Ops[w.Op]
			if c.Name.Chooses() && (o.Persistent || c.Name == traces.Waitsome || c.Name.Polls()) {
				pl.fixedChoice[at] = true
			}
			if w.Chosen && c.Name.Chooses() {
				if chooser != at {
					clear(chosen)
				}
				chooser, chosen[o.Source] = at, true
			}
			if w.Chosen && anySource(o) && o.Decided && !pl.roles[w.Op].anonymous {
				if fresh {
					wildcards, fresh = wildcards[:0], false
				}
				wildcards = append(wildcards[:min(len(wildcards), 63)], w.Op)
			}
		}
	}
}

// findEventLoops takes a rank that polls for a wildcard, or cancels one, to act on whatever reaches that mailbox.
func (pl *plan) findEventLoops() {
	loops := map[int32]bool{}
	for id := range pl.Ops {
		o := &pl.Ops[id]
		if o.Takes && o.Target == program.AnyPeer && (o.CancelTried || o.DoneAt >= 0 && pl.Calls[o.Rank][o.DoneAt].Name.Polls()) {
			loops[pl.box(o.Comm, o.Rank)] = true
		}
	}
	for id := range pl.Ops {
		if o, role := &pl.Ops[id], &pl.roles[id]; anySource(o) && o.Decided && loops[role.box] && !role.anonymous {
			role.served = true
		}
	}
}

// spreadServing marks every wildcard of a loop if any one of them is acted on:
// a server that answers requests need not answer a farewell.
func (pl *plan) spreadServing() {
	type place struct {
		rank rank
		site traces.SiteID
		box  int32
		tag  int32
	}
	placeOf := func(id int) place {
		o := &pl.Ops[id]
		return place{o.Rank, pl.At(o.Point()).Site, pl.roles[id].box, o.Tag}
	}
	served := map[place]bool{}
	for id := range pl.Ops {
		if pl.roles[id].served {
			served[placeOf(id)] = true
		}
	}
	for id := range pl.Ops {
		if anySource(&pl.Ops[id]) && pl.Ops[id].Decided && served[placeOf(id)] && !pl.roles[id].anonymous {
			pl.roles[id].served = true
			pl.followed++
		}
	}
}

// chosenFor reports whether the recording gave a message to a receive that did not name its sender.
func (pl *plan) chosenFor(send opID) bool {
	taker := pl.Ops[send].Partner
	return taker != noOp && (anySource(&pl.Ops[taker]) || pl.roles[taker].follows != noOp)
}
