package wasmflow

import (
	"slices"
	"sort"
)

// label is a place that a branch can name.
type label struct {
	kind labelKind
	part int
}

type labelKind int

const (
	other   labelKind = iota // one of a part's own, or the way to a trap
	start                    // of a part
	through                  // into the loop that starts at a part, whose switch leads on
	again                    // the top of that loop
)

type emitter struct {
	*function
	out    []instruction
	labels []label // innermost last
}

func (f *function) straighten() []instruction {
	f.findLoops()
	f.findSwitched()
	e := emitter{function: f, out: slices.Clone(f.before)}
	e.region(0, len(f.parts), false)
	return append(e.out, f.after...)
}

func (f *function) eachJump(visit func(from, to int)) {
	for from := range f.parts {
		for _, s := range f.parts[from].steps {
			if s.kind == jump {
				visit(from, f.partOf[s.target])
			}
		}
	}
}

// findLoops makes a loop for each target of a backward jump, and lengthens them until they nest.
func (f *function) findLoops() {
	f.eachJump(func(from, to int) {
		if to <= from {
			f.parts[to].loopEnd = max(f.parts[to].loopEnd, from+1)
		}
	})
	for p := len(f.parts) - 1; p >= 0; p-- {
		for inner := p + 1; inner < f.parts[p].loopEnd; inner++ {
			f.parts[p].loopEnd = max(f.parts[p].loopEnd, f.parts[inner].loopEnd)
		}
	}
}

// findSwitched keeps out of the switches what only a direct branch reaches. A goroutine resumes at the
// function's start, after a call, or at a deferred call, and Go starts a part of its own at each of those.
func (f *function) findSwitched() {
	for p := range f.parts {
		f.parts[p].switched = true
	}
	f.eachJump(func(_, to int) { f.parts[to].switched = to == 0 || f.parts[to-1].endsInCall() })
	f.eachJump(func(from, to int) {
		for head := from + 1; head < to; head++ {
			f.parts[to].switched = f.parts[to].switched || f.parts[head].loopEnd > to
		}
	})
}

// endsInCall looks for the branch by which a function unwinds when its callee does.
func (p *part) endsInCall() bool { return len(p.steps) > 0 && p.steps[len(p.steps)-1].kind == exit }

func (e *emitter) add(code ...instruction) { e.out = append(e.out, code...) }

func (e *emitter) open(op byte, l label) {
	e.add(with(op, noResult))
	e.labels = append(e.labels, l)
}

func (e *emitter) close() {
	e.add(with(opEnd))
	e.labels = e.labels[:len(e.labels)-1]
}

// depthOf returns the number by which a branch names a label, or -1 if it is out of reach.
func (e *emitter) depthOf(l label) int {
	if at := slices.Index(e.labels, l); at >= 0 {
		return len(e.labels) - 1 - at
	}
	return -1
}

// region emits the parts of a function or of a loop, behind a switch that local 0 passes by when it is 0.
func (e *emitter) region(from, to int, inLoop bool) {
	isLoop := func(p int) bool { return e.parts[p].loopEnd > 0 && (p > from || !inLoop) }
	var units []int // each is a part or a whole loop
	for p := from; p < to; p++ {
		units = append(units, p)
		if isLoop(p) {
			p = e.parts[p].loopEnd - 1
		}
	}
	for _, p := range slices.Backward(units) {
		if isLoop(p) {
			e.open(opBlock, label{through, p})
		}
		e.open(opBlock, label{start, p})
	}
	e.switchOver(from, to)
	for _, p := range units {
		e.close()
		if !isLoop(p) {
			e.part(p)
			continue
		}
		e.setResume(0)
		e.close()
		e.open(opLoop, label{again, p})
		e.region(p, e.parts[p].loopEnd, true)
		e.close()
	}
}

func (e *emitter) setResume(value int) { e.add(constant(value), with(opLocalSet, resumeLocal)) }

func (e *emitter) switchOver(from, to int) {
	first, end := sort.SearchInts(e.partOf, from), sort.SearchInts(e.partOf, to)
	e.add(with(opLocalGet, resumeLocal))
	e.open(opIf, label{})
	e.open(opBlock, label{})
	table := []int{end - first}
	for _, p := range e.partOf[first:end] {
		depth := 0
		if e.parts[p].switched {
			depth, _ = e.forward(p)
		}
		table = append(table, depth)
	}
	e.add(with(opLocalGet, resumeLocal), constant(first), with(opI32Sub), with(opBrTable, append(table, 0)...))
	e.close()
	e.add(with(opUnreachable))
	e.close()
}

// forward returns the label that leads to a later part, and whether it leads there without another switch.
func (e *emitter) forward(p int) (depth int, direct bool) {
	for at, l := range slices.Backward(e.labels) {
		direct = l == (label{start, p})
		if direct || l.kind == through && l.part < p && p < e.parts[l.part].loopEnd {
			return len(e.labels) - 1 - at, direct
		}
	}
	panic("wasmflow: loops nest, so every later part is in reach")
}

func (e *emitter) part(p int) {
	for _, s := range e.parts[p].steps {
		switch {
		case s.kind == jump:
			e.jump(p, s.target)
		case s.kind == exit:
			e.add(with(s.op, len(e.labels)+s.target))
		case s.opens():
			e.add(s.instruction)
			e.labels = append(e.labels, label{})
		case s.op == opEnd:
			e.close()
			e.foldIf()
		default:
			e.add(s.instruction)
		}
	}
}

func (e *emitter) jump(from, value int) {
	to := e.partOf[value]
	if to <= from {
		e.setResume(0)
		e.add(with(opBr, e.depthOf(label{again, to})))
		return
	}
	depth, direct := e.forward(to)
	if !direct {
		e.setResume(value)
	}
	e.add(with(opBr, depth))
}

// foldIf makes one instruction of an if that only branches.
func (e *emitter) foldIf() {
	if n := len(e.out); e.out[n-3].is(opIf, noResult) && e.out[n-2].op == opBr && e.out[n-2].number() > 0 {
		e.out = append(e.out[:n-3], with(opBrIf, e.out[n-2].number()-1))
	}
}
