// Package windowgen makes random legal programs of windows and collectives, and knows what each fetch must bring.
// Its model of a window is an array of 64-bit integers, which each call changes at once.
package windowgen

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

// A Program is a scenario in the text format.
type Program struct {
	Text string
	// Fetched has the digest of what each get or atomic fetches, by its rank and index.
	Fetched map[[2]int]uint32
	// Results is how many results of collectives the ranks get.
	Results int64
}

type generator struct {
	Program
	random  *rand.Rand
	text    strings.Builder
	calls   []int
	windows [][]int64
	slot    int // words. In one epoch, only calls that may meet share a slot
	dynamic bool
	waits   [][]int // the requests of each rank
}

const (
	slots = 3
	base  = 1 << 20
)

// New returns the program of a seed.
func New(seed uint64) Program {
	g := &generator{random: rand.New(rand.NewPCG(seed, 6)), Program: Program{Fetched: map[[2]int]uint32{}}}
	n := 1 + g.random.IntN(7)
	g.calls, g.waits, g.slot = make([]int, n), make([][]int, n), pick(g, 4, 16, 100)
	if g.random.IntN(40) == 0 {
		g.slot = 9000
	}
	fmt.Fprintf(&g.text, `{"format": "rndv-trace", "ranks": %d}`+"\n", n)
	g.create(n)
	for range 1 + g.random.IntN(4) {
		g.epoch()
		g.all("barrier", "")
		g.collective()
	}
	for rank := range n {
		g.call(rank, "win_lock_all", `"win": "w"`)
		g.fetch(rank, "get", g.arguments((rank+1)%n, 0, shape{slots * g.slot, 1}), g.windows[(rank+1)%n])
		g.call(rank, "win_unlock_all", `"win": "w"`)
	}
	if g.all("barrier", ""); g.dynamic {
		g.all("win_detach", `"win": "w", "address": %d`, base)
	}
	g.all("win_free", `"win": "w"`)
	g.Text = g.text.String()
	return g.Program
}

func pick[T any](g *generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

func (g *generator) call(rank int, name, format string, args ...any) {
	fields := fmt.Sprintf(format, args...)
	if fields != "" {
		fields = ", " + fields
	}
	fmt.Fprintf(&g.text, `{"rank": %d, "call": %q%s}`+"\n", rank, name, fields)
	g.calls[rank]++
}

func (g *generator) all(name, format string, args ...any) {
	for rank := range g.calls {
		g.call(rank, name, format, args...)
	}
}

func (g *generator) create(n int) {
	for range n {
		g.windows = append(g.windows, make([]int64, slots*g.slot))
	}
	switch size := 8 * slots * g.slot; g.random.IntN(3) {
	case 0:
		g.all("win_create", `"win": "w", "address": %d, "size": %d, "disp_unit": 8`, base, size)
	case 1:
		g.all("win_allocate", `"win": "w", "size": %d, "disp_unit": 8`, size)
	default:
		g.dynamic = true
		g.all("win_create_dynamic", `"win": "w"`)
		g.all("win_attach", `"win": "w", "address": %d, "size": %d`, base, size)
		g.all("barrier", "")
	}
}

func (g *generator) epoch() {
	n, everyone := len(g.calls), list(len(g.calls), func(rank int) int { return rank })
	switch style := g.random.IntN(4); style {
	case 0:
		g.all("win_fence", `"win": "w"`)
		g.accessAll(false)
		g.all("win_fence", `"win": "w", "assert": "nosucceed"`)
	case 1:
		g.all("win_post", `"win": "w", "group": %s`, everyone)
		g.all("win_start", `"win": "w", "group": %s`, everyone)
		g.accessAll(false)
		g.all("win_complete", `"win": "w"`)
		g.all(pick(g, "win_wait", "win_test"), `"win": "w"`)
	case 2:
		g.all("win_lock_all", `"win": "w"`)
		g.accessAll(true)
		g.all(pick(g, "win_flush_all", "win_flush_local_all", "win_sync"), `"win": "w"`)
		g.waitAll()
		g.all("win_unlock_all", `"win": "w"`)
	default:
		for target := range n {
			for rank := range n {
				g.call(rank, "win_lock", `"win": "w", "target": %d, "lock": %q`, target, pick(g, "shared", "exclusive"))
			}
			g.access(target, true)
			g.all(pick(g, "win_flush", "win_flush_local"), `"win": "w", "target": %d`, target)
			g.all("win_unlock", `"win": "w", "target": %d`, target)
		}
		g.waitAll()
	}
}

func list(n int, item func(int) int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprint(item(i))
	}
	return "[" + strings.Join(items, ",") + "]"
}

func (g *generator) waitAll() {
	for rank, requests := range g.waits {
		g.call(rank, "waitall", `"requests": %s`, list(len(requests), func(i int) int { return requests[i] }))
		g.waits[rank] = nil
	}
}

func (g *generator) accessAll(passive bool) {
	for target := range g.calls {
		g.access(target, passive)
	}
}

// A shape is so many words, a stride apart.
type shape struct{ count, stride int }

func (s shape) String() string { return fmt.Sprintf("vector(%d, 1, %d, long)", s.count, s.stride) }

func (g *generator) shape() shape {
	stride := pick(g, 1, 1, 2)
	return shape{pick(g, 1, 2, g.slot/stride), stride}
}

func (g *generator) arguments(target, word int, s shape) string {
	if g.dynamic {
		word = base + 8*word
	}
	return fmt.Sprintf(`"win": "w", "target": %d, "disp": %d, "target_count": 1, "target_type": "%s", "count": 1, "type": "%s"`,
		target, word, s, shape{s.count, pick(g, 1, 1, 3)})
}

var operators = map[string]func(a, b int64) int64{
	"sum": func(a, b int64) int64 { return a + b }, "prod": func(a, b int64) int64 { return a * b },
	"min": func(a, b int64) int64 { return min(a, b) }, "bxor": func(a, b int64) int64 { return a ^ b },
	"replace": func(_, b int64) int64 { return b }, "no_op": func(a, _ int64) int64 { return a },
}

// access gives each slot of a target one put, or gets, or accumulates of many ranks, or a series of one rank's atomics.
func (g *generator) access(target int, passive bool) {
	for first := 0; first < slots*g.slot; first += g.slot {
		use, origin, op := g.random.IntN(6), g.random.IntN(len(g.calls)), pick(g, "sum", "sum", "prod", "min", "bxor")
		for range pick(g, 1, 3) {
			switch use {
			case 0:
				g.transfer(origin, "put", "replace", target, first, passive)
				use = -1
			case 1:
				g.transfer(g.random.IntN(len(g.calls)), "get", "no_op", target, first, passive)
			case 2:
				g.transfer(g.random.IntN(len(g.calls)), "accumulate", op, target, first, passive)
			case 3:
				g.transfer(origin, "get_accumulate", pick(g, op, op, "no_op"), target, first, passive)
			case 4:
				g.swap(origin, target, first)
			}
		}
	}
}

func packed(words []int64) (data []byte) {
	for _, w := range words {
		data = binary.LittleEndian.AppendUint64(data, uint64(w))
	}
	return data
}

func (g *generator) transfer(origin int, name, op string, target, first int, passive bool) {
	s := g.shape()
	old, operands, arguments := make([]int64, s.count), make([]int64, s.count), g.arguments(target, first, s)
	for i := range old {
		word := &g.windows[target][first+i*s.stride]
		old[i], operands[i] = *word, int64(g.random.Uint64())
		*word = operators[op](*word, operands[i])
	}
	if name != "get" {
		arguments += fmt.Sprintf(`, "data": "%x"`, packed(operands))
	}
	if strings.HasSuffix(name, "accumulate") {
		arguments += fmt.Sprintf(`, "op": %q`, op)
	}
	fetches := strings.HasPrefix(name, "get")
	if passive && g.random.IntN(3) == 0 {
		name, arguments = "r"+name, fmt.Sprintf(`%s, "request": %d`, arguments, g.calls[origin])
		g.waits[origin] = append(g.waits[origin], g.calls[origin])
	}
	if fetches {
		g.fetch(origin, name, arguments, old)
	} else {
		g.call(origin, name, "%s", arguments)
	}
}

// swap compares with zero, as every one does in a replay.
func (g *generator) swap(origin, target, first int) {
	word, value := &g.windows[target][first], 1+g.random.Int64N(9)
	if g.dynamic {
		first = base + 8*first
	}
	arguments := fmt.Sprintf(`"win": "w", "target": %d, "disp": %d, "type": "long", "data": "%x"`, target, first, packed([]int64{value}))
	if g.fetch(origin, "compare_and_swap", arguments, []int64{*word}); *word == 0 {
		*word = value
	}
}

func (g *generator) fetch(rank int, name, arguments string, want []int64) {
	g.Fetched[[2]int{rank, g.calls[rank]}] = traces.Digest(packed(want))
	g.call(rank, name, "%s", arguments)
}
