package traces

import "slices"

// A loop of wait-anys gives each call nearly the requests of the one before.
// So a long list is written as edits of its chunk's previous one.

const longList = 64

func (e *Event) hasLongList() bool { return len(e.Requests) >= longList && e.Call.Chooses() }

// appendEdits appends each entry that differs from the previous list's, after how far it is from the last such; and then a zero.
func appendEdits(tail []byte, previous, list []RequestID) []byte {
	const stride = 32
	last := -1
	for i := 0; i < len(list); i++ {
		for i+stride <= min(len(list)-1, len(previous)) && [stride]RequestID(list[i:]) == [stride]RequestID(previous[i:]) {
			i += stride
		}
		if i >= len(previous) || list[i] != previous[i] {
			tail, last = appendInt(appendInt(tail, i-last), list[i]), i
		}
	}
	return append(tail, 0)
}

// readLongList makes room for the list, which cannot have grown by more entries than there are bytes left.
func (d *decoder) readLongList(e *Event) {
	n := d.shape.int()
	if n < 0 || n > int64(len(d.listed)+len(d.tail.b)-d.tail.at) {
		d.require(false)
		return
	}
	d.requests = slices.Grow(d.requests[:0], int(n))[:n]
	e.Requests = slices.Clip(d.requests)
}

func (d *decoder) readEdits(e *Event) {
	d.listed = d.listed[:min(len(d.listed), len(e.Requests))]
	for at, step := int64(-1), d.tail.int(); step != 0; step = d.tail.int() {
		if at += step; at < 0 || at > int64(len(d.listed)) {
			d.require(false)
			return
		}
		if at == int64(len(d.listed)) {
			d.listed = append(d.listed, 0)
		}
		d.listed[at] = RequestID(d.tail.int())
	}
	d.require(copy(e.Requests, d.listed) == len(e.Requests))
}
