package cases

import (
	"math/rand/v2"
	"slices"

	"github.com/leanovate/gopter"

	"github.com/rndv-project/rndv/internal/gen/typegen"
)

// Profile says what a target can run.
type Profile struct {
	Ranks int
	Kinds []string // a kind that is listed twice is twice as likely
	// Whole adds what the kinds of MPIKinds have beyond MPI 3's messages and collectives of integers on plain communicators.
	Whole bool
	// Promises says that it runs C, and so the tests of package promises.
	Promises bool
	// Lacks says, by feature, why the target cannot be given it.
	Lacks map[string]string
	// Thresholds returns the sizes at which the target changes its protocol, the eager limit first.
	Thresholds func(seed uint64) []int64
	// Accepts reports whether a case of one episode is wanted, and its types fit each other.
	Accepts func(*Case) bool
}

// Runs reports whether the target has a kind of episode.
func (p Profile) Runs(kind string) bool {
	return slices.Contains(p.Kinds, kind) || kind == Promise && p.Promises
}

// MPIKinds is a mixture of messages and collectives.
var MPIKinds = []string{
	Exchange, Exchange, Exchange, Exchange, Exchange, Exchange, Race, Race, Restart, Ring,
	Cancel, Null, Pack, Pack, Collective, Collective, Collective,
}

// WholeKinds adds the rest of MPI. Files are slow, and so rare.
var WholeKinds = slices.Concat(MPIKinds, MPIKinds, slices.Repeat([]string{Collective}, 8), slices.Repeat([]string{Window}, 6),
	[]string{Isolation, Isolation, Partitioned, Partitioned, File})

// Gen returns a gopter generator of *Case, with its shrinker.
func Gen(p Profile) gopter.Gen {
	return func(params *gopter.GenParameters) *gopter.GenResult {
		return gopter.NewGenResult(Generate(p, params.NextUint64()), Shrinker)
	}
}

type generator struct {
	*rand.Rand
	thresholds []int64
	enabled    map[string]bool
	whole      bool
}

func newGenerator(p Profile, seed uint64) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 6)), thresholds: p.Thresholds(seed), enabled: map[string]bool{}, whole: p.Whole}
}

// Generate returns the case of a seed.
func Generate(p Profile, seed uint64) *Case {
	g := newGenerator(p, seed)
	c := &Case{Ranks: p.Ranks, Seed: seed, EagerLimit: g.thresholds[0]}
	const attempts = 200
	for want, left := 1+g.IntN(4), attempts; len(c.Episodes) < want && left > 0; left-- {
		alone := *c
		alone.Episodes = []Episode{g.episode(pick(g, p.Kinds))}
		alone.Legalize()
		if p.Accepts(&alone) {
			c.Episodes = append(c.Episodes, alone.Episodes[0])
		} else if left%10 == 0 {
			clear(g.enabled)
		}
	}
	return c
}

func pick[T any](g *generator, choices []T) T { return choices[g.IntN(len(choices))] }

// on turns each feature on for half of the cases. Features that are rare in
// one case are then dense in another, which finds more than an even mixture.
func (g *generator) on(feature string) bool {
	if _, decided := g.enabled[feature]; !decided {
		g.enabled[feature] = g.IntN(2) == 0
	}
	return g.enabled[feature]
}

func (g *generator) uses(feature string) bool { return g.on(feature) && g.IntN(3) > 0 }

// choice returns one of the choices that this case has turned on, or "".
func (g *generator) choice(choices []string) string {
	for range 2 {
		if name := pick(g, choices); g.uses(name) {
			return name
		}
	}
	return ""
}

func (g *generator) episode(kind string) Episode {
	switch kind {
	case Queues:
		return Episode{Kind: kind, Steps: g.steps()}
	case OneSided:
		e := Episode{Kind: kind}
		for range 1 + g.IntN(6) {
			e.Accesses = append(e.Accesses, g.Uint32())
		}
		return e
	}
	e := Episode{
		Kind: kind, To: g.IntN(MaxRanks), Arrival: g.choice([]string{"expected", "unexpected"}),
		Completion: g.choice(Completions),
		Late:       g.uses("late"), HighTags: g.uses("high-tags"),
	}
	if g.on("comms") {
		e.Comm = g.choice(basicComms)
	}
	if names := calls[kind]; kind == Collective {
		e.Call = pick(g, names[:len(names)-len(Neighborhoods)])
	} else if names != nil {
		e.Call = pick(g, names)
	}
	n := 1
	switch kind {
	case Collective:
		e.Nonblocking, e.InPlace, e.Op = g.uses("nonblocking"), g.uses("in-place"),
			g.choice(append(basicOps, "user", "user", "user"))
	case Pack:
		if g.uses("fragments") {
			e.Fragment = 1 + g.Int64N(1<<g.IntN(8))
		}
	case Exchange, Race:
		n += g.IntN(4)
		if g.IntN(25) == 0 {
			n = 9 + g.IntN(maxMessages-8)
		}
	}
	for range n {
		e.Messages = append(e.Messages, g.message(kind, n))
	}
	if kind == Exchange && g.IntN(100) == 0 {
		m := &e.Messages[0]
		m.Bytes, m.SendType, m.RecvType = 6<<20+g.Int64N(3<<20), nil, nil
	}
	if g.whole {
		g.widen(&e)
	}
	return e
}

func (g *generator) message(kind string, of int) Message {
	m := Message{
		Tag: g.IntN(2) * g.IntN(3), Mode: g.choice(Modes), Send: g.choice(SendStyles), Receive: g.choice(ReceiveStyles),
		AnySource: g.uses("any-source"), AnyTag: g.uses("any-tag"), Elements: g.uses("get-elements"), Bytes: g.size(),
	}
	if kind == Race || g.uses("senders") {
		m.From = g.IntN(MaxRanks)
	}
	if g.on("self") && g.IntN(5) == 0 {
		m.From = -1
	}
	if g.uses("reordered") {
		m.Order = g.IntN(of)
	}
	if of > 8 {
		m.Bytes %= 20 << 10
	}
	if g.uses("partial") {
		m.Slack = 1 + g.Int64N(1<<g.IntN(8))
	}
	if g.on("truncation") && g.IntN(3) == 0 {
		m.Slack = -1 - g.Int64N(2)*(m.Bytes-m.Bytes>>(1+g.IntN(6)))
	}
	if kind == Pack || g.uses("derived") && g.IntN(of) < 2 {
		g.chooseTypes(&m)
	}
	return m
}

// size is near a power of two or one of the target's thresholds.
func (g *generator) size() int64 {
	near := int64(1) << g.IntN(11)
	switch {
	case g.IntN(16) == 0:
		return 0
	case !g.uses("large"):
	case g.IntN(2) == 0:
		near = min(pick(g, g.thresholds), 1<<20)
	default:
		near = 1 << (11 + g.IntN(7))
	}
	return max(0, near+pick(g, []int64{-1, 0, 0, 1, 1, g.Int64N(129) - 64, g.Int64N(near + 1)}))
}

func (g *generator) chooseTypes(m *Message) {
	basics := slices.DeleteFunc(slices.Clone(Basics), func(name string) bool { return name == "unsigned" })
	options := typegen.Options{Depth: 1 + g.IntN(3), Basics: basics, NoEmpty: !g.uses("empty-part")}
	mixed := g.uses("mixed")
	if !mixed {
		options.Basics = []string{pick(g, basics)}
	}
	t := &Type{typegen.Random(g.Rand, options)}
	if g.IntN(10) == 0 {
		t = &Type{typegen.New(options.Basics[0])}
	}
	switch g.IntN(4) {
	case 0:
		m.SendType = t
	case 1:
		m.RecvType = t
	default:
		m.SendType, m.RecvType = t, t
		if !mixed {
			m.RecvType = &Type{typegen.Random(g.Rand, options)}
		}
	}
}

func (g *generator) steps() []Step {
	contexts, sources, tags := 1+g.IntN(3), 1+g.IntN(4), 1+g.IntN(4)
	// Values that differ only in a high bit find an engine that drops bits.
	spread := func(feature string, most int) int32 {
		if !g.on(feature) {
			return 1
		}
		return 1 << g.IntN(most)
	}
	contextStep, sourceStep, tagStep := spread("wide-contexts", 10), spread("wide-sources", 14), spread("high-tags", 14)
	steps := make([]Step, 1+g.IntN(4<<g.IntN(7)))
	arrivals := 2 + g.IntN(7) // in ten: one of the queues grows long
	for i := range steps {
		s := Step{Call: "arrive", Context: uint32(g.IntN(contexts)) * uint32(contextStep),
			Source: int32(g.IntN(sources)) * sourceStep, Tag: int32(g.IntN(tags)) * tagStep}
		if g.IntN(10) >= arrivals {
			s.Call = "post"
			if g.IntN(2) == 0 {
				s.Call = pick(g, []string{"post", "probe", "claim", "cancel"})
			}
			if g.on("any-source") && g.IntN(3) == 0 {
				s.Source = -1
			}
			if g.on("any-tag") && g.IntN(3) == 0 {
				s.Tag = -1
			}
		}
		if s.Call == "cancel" {
			s = Step{Call: s.Call, Target: g.IntN(i + 1)}
		}
		steps[i] = s
	}
	return steps
}
