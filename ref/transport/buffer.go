package transport

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/seam"
	"github.com/rndv-project/rndv/ref/datatype"
)

// A Buffer is a program's buffer in its host's memory.
type Buffer struct {
	Addr hwmodel.Addr
	Size int64 // packed
	// Layout is a cursor at the start of a buffer that is not one run of
	// bytes, and nil for one that is. Its offsets count from Addr.
	Layout *datatype.Cursor
}

// Contiguous reports whether the buffer is Size bytes at Addr.
func (b *Buffer) Contiguous() bool { return b.Layout == nil }

// Gather fills p with the buffer's packed bytes from offset on.
func (b *Buffer) Gather(memory *hwmodel.Memory, offset int64, p []byte) {
	b.walk(offset, p, memory.Read)
}

// Scatter stores p as the buffer's packed bytes from offset on.
func (b *Buffer) Scatter(memory *hwmodel.Memory, offset int64, p []byte) {
	b.walk(offset, p, memory.Write)
}

func (b *Buffer) walk(offset int64, p []byte, move func(hwmodel.Addr, []byte)) {
	if b.Contiguous() {
		move(b.Addr.Plus(offset), p)
		return
	}
	cursor := *b.Layout
	if cursor.SeekTo(offset) != nil {
		return
	}
	var storage [32]datatype.Segment
	for len(p) > 0 && cursor.Remaining() > 0 {
		for _, s := range cursor.Next(storage[:], int64(len(p))) {
			move(b.Addr.Plus(s.Offset), p[:s.Length])
			p = p[s.Length:]
		}
	}
}

// chunkSize bounds the scratch space of a copy between two places in memory.
const chunkSize = 64 << 10

func (j *Job) scratchBytes(n int64) []byte {
	if int64(cap(j.scratch)) < n {
		j.scratch = make([]byte, n)
	}
	return j.scratch[:n]
}

// Pack returns n packed bytes of a send from offset on, or nil if it is
// hollow. They are good until the next copy by any process.
func (p *Process) Pack(send *Request, offset, n int64) []byte {
	p.SpendCopying(n)
	if send.Hollow {
		return nil
	}
	packed := p.Job.scratchBytes(n)
	send.Buffer.Gather(&p.Memory, offset, packed)
	return packed
}

// PackInto packs a whole send into a bounce buffer.
func (p *Process) PackInto(bounce hwmodel.Addr, send *Request) {
	size := send.Buffer.Size
	p.Note("pack", send.Label, size)
	p.SpendCopying(size)
	for offset := int64(0); offset < size && !send.Hollow; offset += chunkSize {
		chunk := p.Job.scratchBytes(min(chunkSize, size-offset))
		send.Buffer.Gather(&p.Memory, offset, chunk)
		p.Memory.Write(bounce.Plus(offset), chunk)
	}
}

// Bounce allocates a bounce buffer for a request, which may fail.
func (p *Process) Bounce(r *Request, size int64) (hwmodel.Addr, bool) {
	if p.Suffers(hwmodel.AllocFail, r.Label) {
		return 0, false
	}
	p.Note("bounce-buffer", r.Label, size)
	return p.Memory.Alloc(size), true
}

// Keep copies n bytes out of a buffer that must be given back. The caller frees the copy.
func (p *Process) Keep(from hwmodel.Addr, n int64, hollow bool) hwmodel.Addr {
	kept := p.Memory.Alloc(n)
	p.Copy(kept, from, n, hollow)
	return kept
}

// Copy copies n bytes within the host's memory.
func (p *Process) Copy(to, from hwmodel.Addr, n int64, hollow bool) {
	p.SpendCopying(n)
	if !hollow {
		p.Memory.CopyFrom(to, &p.Memory, from, n)
	}
}

// maxShownLoads bounds the walk of a hollow receive's IOV, which serves only
// to report the loads, and whose type may have 2^40 blocks.
const maxShownLoads = 4096

// An iov is the window on a non-contiguous receive buffer: the few entries
// that are loaded, and a cursor from which to load the next.
type iov struct {
	cursor  datatype.Cursor
	entries []datatype.Segment // what is left of them
	storage []datatype.Segment
	loads   int
}

// iovFields is what an "iov" event shows.
type iovFields struct {
	Load    int   `json:"load"`   // counted from 1
	Offset  int64 `json:"offset"` // in the packed message
	Entries int   `json:"entries"`
}

// Unpack copies the next n bytes of a matched message into its receive buffer.
// What does not fit is dropped: truncation never writes past the type map.
func (p *Process) Unpack(receive *Request, from hwmodel.Addr, n int64) {
	offset := receive.Status.Received
	n = min(n, receive.Buffer.Size-offset)
	receive.Status.Received += n
	if receive.Buffer.Contiguous() {
		p.Copy(receive.Buffer.Addr.Plus(offset), from, n, receive.Hollow)
		return
	}
	p.SpendCopying(n)
	if !receive.Hollow || p.Watched() {
		p.fillIOV(receive, from, n)
	}
}

// fillIOV copies into the loaded entries, and reloads when they are used up.
// The bytes may end inside an entry, or outlast several loads.
func (p *Process) fillIOV(receive *Request, from hwmodel.Addr, n int64) {
	if receive.iov == nil {
		receive.iov = &iov{cursor: *receive.Buffer.Layout, storage: make([]datatype.Segment, p.Job.IOVLimit)}
	}
	v := receive.iov
	seam.Resuming.Offer(p.Job.Seams, &v.cursor, &v.entries)
	for n > 0 {
		if len(v.entries) == 0 {
			if receive.Hollow && v.loads == maxShownLoads {
				return
			}
			p.loadIOV(receive)
		}
		entry := &v.entries[0]
		step := min(n, entry.Length)
		if !receive.Hollow {
			p.Memory.CopyFrom(receive.Buffer.Addr.Plus(entry.Offset), &p.Memory, from, step)
		}
		entry.Offset += step
		entry.Length -= step
		if entry.Length == 0 {
			v.entries = v.entries[1:]
		}
		from, n = from.Plus(step), n-step
	}
}

func (p *Process) loadIOV(receive *Request) {
	v := receive.iov
	offset := v.cursor.Position()
	v.entries = v.cursor.Next(v.storage, receive.Fitting()-offset)
	v.loads++
	if p.Watched() {
		name := "load"
		if v.loads > 1 {
			name = "reload"
		}
		p.Emit(Event{
			Kind: "iov", Name: name, Peer: WorldRank(receive.Label.Rank), Bytes: v.cursor.Position() - offset,
			Fields: iovFields{v.loads, offset, len(v.entries)},
		}, receive.Label)
	}
}
