package regcache

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/ref/transport"
)

// Why a message cannot go by RDMA.
const (
	NoBounceBuffer transport.Reason = "no bounce buffer could be allocated for {size}"
	NotRegistered  transport.Reason = "{size} could not be registered"
)

// Staging is the registered, contiguous memory on which RDMA works for one
// side of a message: the program's buffer, or a bounce buffer.
type Staging struct {
	Addr   hwmodel.Addr
	Size   int64
	Entry  *Entry // nil while it is not registered
	Bounce bool
}

// Stage prepares size bytes for a request. It returns a reason if it cannot.
func (c *Cache) Stage(r *transport.Request, size int64) (Staging, transport.Reason) {
	p := c.process
	s := Staging{Addr: r.Buffer.Addr, Size: size}
	if r.Buffer.Contiguous() && size <= r.Buffer.Size {
		p.Took("staging: contiguous and large enough → in place")
	} else if s.Addr, s.Bounce = p.Bounce(r, size); s.Bounce {
		p.Took("staging: scattered or too small → bounce buffer")
	} else {
		p.Took("staging: allocation failed → none")
		return Staging{}, NoBounceBuffer
	}
	s.Entry = c.Acquire(s.Addr, size, r.Label)
	if s.Entry == nil {
		c.Unstage(&s)
		return Staging{}, NotRegistered
	}
	return s, ""
}

// Unpin gives up the staging's registration, and keeps its bytes.
func (c *Cache) Unpin(s *Staging) {
	if s.Entry != nil {
		c.Release(s.Entry)
		s.Entry = nil
	}
}

// Unstage gives up the registration and the bounce buffer.
func (c *Cache) Unstage(s *Staging) {
	c.Unpin(s)
	if s.Bounce {
		c.process.Memory.Free(s.Addr, s.Size)
	}
	*s = Staging{}
}

// Land accounts for a receive whose RDMA has ended, copying it out of a bounce buffer.
func (c *Cache) Land(s *Staging, receive *transport.Request) {
	if s.Bounce {
		c.process.Unpack(receive, s.Addr, s.Size)
	} else {
		receive.Status.Received = s.Size
	}
}
