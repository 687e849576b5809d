// Package regcache manages registered memory for the protocols that run over
// verbs: the cache of the program's buffers, and pools of receive buffers.
package regcache

import (
	"maps"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/transport"
)

// MaxRails is the most adapters that one registration covers.
const MaxRails = 4

// Limits bounds a Cache.
type Limits struct {
	Entries int   // registrations kept; with 0, each ends after its use
	Bytes   int64 // memory pinned at once; 0 for no limit
}

// A Cache keeps registrations after their use, because programs send from the
// same buffers again and pinning is slow. Idle ones are evicted oldest first.
type Cache struct {
	process        *transport.Process
	domains        []*verbs.PD
	limits         Limits
	byStart        map[hwmodel.Addr]*Entry
	oldest, newest *Entry // the idle entries
	bytes          int64
	inUse          int
}

// An Entry is a range of whole pages, registered with every adapter.
type Entry struct {
	Regions      [MaxRails]verbs.Region
	start        hwmodel.Addr
	length       int64
	users        int
	older, newer *Entry
}

// NewCache returns an empty cache over one protection domain per rail.
func NewCache(p *transport.Process, domains []*verbs.PD, limits Limits) Cache {
	return Cache{process: p, domains: domains, limits: limits}
}

// InUse returns the number of acquisitions that have not been released.
func (c *Cache) InUse() int { return c.inUse }

// Acquire returns a registration that covers size bytes at addr, or nil.
func (c *Cache) Acquire(addr hwmodel.Addr, size int64, label hwmodel.Label) *Entry {
	p := c.process
	start := addr &^ (hwmodel.PageSize - 1)
	length := hwmodel.WholePages(int64(addr-start) + size)
	e := c.byStart[start]
	refused := p.Suffers(hwmodel.RegFail, label)
	if e != nil && e.length >= length && !refused {
		p.Took("registration: found in the cache → in use")
		if e.users == 0 {
			c.unlink(e)
		}
		e.users++
		c.inUse++
		p.Note("registration-hit", label, e.length)
		return e
	}
	if e != nil {
		c.forget(e)
	}
	if refused || !c.makeRoom(length) {
		p.Took("registration: refused → none")
		p.Note("registration-refused", label, length)
		return nil
	}
	p.Took("registration: pages pinned → in use")
	p.Spend(verbs.PinTime(p.Fabric, length))
	e = c.register(start, length)
	p.Note("register", label, length)
	return e
}

func (c *Cache) register(start hwmodel.Addr, length int64) *Entry {
	e := &Entry{start: start, length: length, users: 1}
	for rail, pd := range c.domains {
		e.Regions[rail] = pd.Register(start, length, verbs.LocalWrite|verbs.RemoteWrite|verbs.RemoteRead)
	}
	if len(c.byStart) < c.limits.Entries {
		if c.byStart == nil {
			c.byStart = map[hwmodel.Addr]*Entry{}
		}
		c.byStart[start] = e
	}
	c.bytes += length
	c.inUse++
	return e
}

// makeRoom evicts idle entries, and reports whether length more bytes may be pinned.
func (c *Cache) makeRoom(length int64) bool {
	fits := func() bool { return c.limits.Bytes == 0 || c.bytes+length <= c.limits.Bytes }
	for c.oldest != nil && (!fits() || len(c.byStart) >= c.limits.Entries) {
		c.process.Took("registration: idle and oldest when room is needed → evicted")
		evicted := c.oldest
		c.forget(evicted)
		c.process.Note("evict", hwmodel.NoLabel, evicted.length)
	}
	return fits()
}

// Release ends one use of an entry.
func (c *Cache) Release(e *Entry) {
	c.inUse--
	e.users--
	switch {
	case e.users > 0:
	case c.byStart[e.start] != e:
		c.deregister(e)
	case c.newest == nil:
		c.oldest, c.newest = e, e
	default:
		e.older, c.newest.newer, c.newest = c.newest, e, e
	}
}

// forget takes an entry out of the cache. One that is in use lives until its release.
func (c *Cache) forget(e *Entry) {
	delete(c.byStart, e.start)
	if e.users == 0 {
		c.unlink(e)
		c.deregister(e)
	}
}

func (c *Cache) unlink(e *Entry) {
	if e.older == nil {
		c.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		c.newest = e.older
	} else {
		e.newer.older = e.older
	}
	e.older, e.newer = nil, nil
}

func (c *Cache) deregister(e *Entry) {
	for _, region := range e.Regions[:len(c.domains)] {
		region.Deregister()
	}
	c.bytes -= e.length
}

// Table shows the cached registrations.
func (c *Cache) Table() transport.Table {
	t := transport.NewTable("Registered regions", "address", "bytes", "rkeys", "users")
	for _, start := range slices.Sorted(maps.Keys(c.byStart)) {
		e := c.byStart[start]
		var keys []verbs.RKey
		for _, region := range e.Regions[:len(c.domains)] {
			keys = append(keys, region.RKey())
		}
		t.Add(e.start, e.length, keys, e.users)
	}
	return t
}
