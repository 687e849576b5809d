package wasmflow

const (
	scratchLocals = 2
	word          = 8
	// Up to these sizes, loads and stores beat wazero's calls. It fills by doubling, with a call for each step.
	longestCopy = 96
	longestFill = 512
)

// unrollCopies turns short copies and clears of a constant size into words. It uses the locals from scratch on.
func unrollCopies(code []instruction, scratch uint64) (out []instruction) {
	to, from := int(scratch), int(scratch)+1
	for _, i := range code {
		n, size := len(out), 0
		if n >= 2 && out[n-1].op == opI32Const && out[n-1].immediate[len(out[n-1].immediate)-1]&0x40 == 0 {
			size = out[n-1].number()
		}
		switch {
		case i.is(opPrefix, memoryCopy) && size >= word && size <= longestCopy:
			// Every load comes before any store, so the two places may overlap.
			out = append(out[:n-1], with(opLocalSet, from), with(opLocalSet, to))
			offsets := wordsOf(size)
			for _, offset := range offsets {
				out = append(out, with(opLocalGet, to), with(opLocalGet, from), with(opI64Load, 0, offset))
			}
			for k := range offsets {
				out = append(out, with(opI64Store, 0, offsets[len(offsets)-1-k]))
			}
		case i.is(opPrefix, memoryFill) && size >= word && size <= longestFill && out[n-2].is(opI32Const, 0):
			out = append(out[:n-2], with(opLocalSet, to))
			for _, offset := range wordsOf(size) {
				out = append(out, with(opLocalGet, to), with(opI64Const, 0), with(opI64Store, 0, offset))
			}
		default:
			out = append(out, i)
		}
	}
	return out
}

// wordsOf covers size bytes. The highest word comes first, so that its bounds check serves the rest.
func wordsOf(size int) []int {
	offsets := []int{size - word}
	for offset := 0; offset < size-word; offset += word {
		offsets = append(offsets, offset)
	}
	return offsets
}
