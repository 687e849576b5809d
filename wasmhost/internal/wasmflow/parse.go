package wasmflow

import "slices"

// resumeLocal is the parameter that says where to resume. It is 0 for an ordinary call.
const resumeLocal = 0

// function is one in the shape that Go gives them:
//
//	before  loop  block … block  local.get 0  br_table  end  part 0  end  part 1 … part n  end  after
//
// A jump sets local 0 and branches to the loop. A function without jumps has no loop.
type function struct {
	before, after []instruction
	parts         []part
	partOf        []int // by the value of local 0
}

// part is code that is entered only at its start.
type part struct {
	steps []step
	// switched says that the switch may have to lead here.
	switched bool
	// loopEnd is one past the last part of the loop that starts here, or 0.
	loopEnd int
}

// step is an instruction, or a branch that leaves its part.
type step struct {
	instruction
	kind   stepKind
	target int // a jump's value of local 0; for an exit, how many labels beyond the loop it goes
}

type stepKind int

const (
	plain stepKind = iota
	jump
	exit
)

func parseFunction(code []instruction) (f *function, ok bool) {
	at := slices.IndexFunc(code, func(i instruction) bool { return i.op == opBrTable })
	if at < 2 || !code[at-1].is(opLocalGet, resumeLocal) || code[at+1].op != opEnd {
		return nil, false
	}
	f = new(function)
	labels := reader{rest: code[at].immediate}
	for range labels.length() + 1 {
		f.partOf = append(f.partOf, int(labels.uint()))
	}
	count := f.partOf[len(f.partOf)-1] + 1
	start := at - 1 - count
	if start < 0 || f.partOf[0] != 0 || !slices.IsSorted(f.partOf) ||
		slices.ContainsFunc(code[start:at-1], func(i instruction) bool { return !i.is(opBlock, noResult) }) {
		return nil, false
	}
	loops := 0
	if start > 0 && code[start-1].is(opLoop, noResult) {
		loops = 1
	}
	f.before, f.parts, code = code[:start-loops], make([]part, count), code[at+2:]
	for p := range f.parts {
		if code, ok = f.parsePart(p, code, loops); !ok {
			return nil, false
		}
		if p < count-1 || loops > 0 {
			code = code[1:]
		}
	}
	f.after = code
	return f, !slices.ContainsFunc(f.after, func(i instruction) bool { return i.is(opLocalGet, resumeLocal) })
}

// parsePart reads up to the end that closes a part, and returns the code from there on.
func (f *function) parsePart(p int, code []instruction, loops int) (rest []instruction, ok bool) {
	var steps []step
	depth, blocks := 0, len(f.parts)-1-p
	for at, i := range code {
		s, n := step{instruction: i}, len(steps)
		switch beyond := i.number() - depth - blocks; {
		case i.opens():
			depth++
		case i.op == opEnd && depth == 0:
			f.parts[p].steps = steps
			return code[at:], true
		case i.op == opEnd:
			depth--
		case i.op == opBrTable, i.is(opLocalGet, resumeLocal) && !isScratch(code[:at]):
			return nil, false
		case i.op != opBr && i.op != opBrIf, i.number() < depth:
		case beyond >= loops:
			s.kind, s.target = exit, beyond-loops
		case beyond == 0 && i.op == opBr && n >= 2 && steps[n-2].op == opI32Const &&
			steps[n-1].is(opLocalSet, resumeLocal) && steps[n-2].number() < len(f.partOf):
			s.kind, s.target, steps = jump, steps[n-2].number(), steps[:n-2]
		default:
			return nil, false
		}
		steps = append(steps, s)
	}
	return nil, false
}

// isScratch reports whether the code has just set local 0, as an indirect call does to swap two values.
func isScratch(code []instruction) bool {
	return len(code) >= 2 && code[len(code)-2].is(opLocalSet, resumeLocal) && code[len(code)-1].op == opI32Const
}
