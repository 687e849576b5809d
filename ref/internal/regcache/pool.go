package regcache

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
)

// A Pool keeps a receive queue supplied with buffers. They are consumed and
// handed back in the same order, so it is a ring.
type Pool struct {
	Queue *verbs.ReceiveQueue

	first       verbs.SGE
	count, low  int
	next, spare int // the first buffer that is handed back and not posted, and how many there are
}

// NewPool registers and posts count buffers of at least size bytes. Those
// handed back are posted again when fewer than low remain in the queue.
func NewPool(host *hwmodel.Host, pd *verbs.PD, count, low int, size int64) *Pool {
	size = hwmodel.WholePages(size)
	base := host.Memory.Reserve(int64(count) * size)
	region := pd.Register(base, int64(count)*size, verbs.LocalWrite)
	p := &Pool{Queue: pd.NewReceiveQueue(), first: verbs.SGE{Addr: base, Length: size, Key: region.LKey()},
		count: count, low: low}
	p.Queue.Post(p.first, count)
	return p
}

// HandBack returns the oldest consumed buffer, and reports whether the queue was refilled.
func (p *Pool) HandBack() bool {
	p.spare++
	if p.Queue.Len() >= p.low {
		return false
	}
	for p.spare > 0 {
		run, buffer := min(p.spare, p.count-p.next), p.first
		buffer.Addr = buffer.Addr.Plus(int64(p.next) * buffer.Length)
		p.Queue.Post(buffer, run)
		p.next, p.spare = (p.next+run)%p.count, p.spare-run
	}
	return true
}

// Missing returns the number of buffers that were consumed and not handed back.
func (p *Pool) Missing() int { return p.count - p.spare - p.Queue.Len() }
