package hwmodel

import (
	"math/bits"
	"strconv"
)

// Addr is a virtual address in one host's memory.
type Addr uint64

// Plus returns the address n bytes on; n may be negative.
func (a Addr) Plus(n int64) Addr { return a + Addr(n) }

// MarshalText writes the address in hexadecimal: JSON's numbers cannot hold it.
func (a Addr) MarshalText() ([]byte, error) {
	return strconv.AppendUint([]byte("0x"), uint64(a), 16), nil
}

// PageSize is the unit in which memory is backed and pinned.
const PageSize = 4096

// heapBase is where Alloc starts: above every address of a real user process.
const heapBase Addr = 1 << 60

// Memory is a sparse address space. It reads as zero until it is written, and
// only written pages take room. The zero value is ready to use.
type Memory struct {
	pool   *pagePool
	pages  map[Addr]*page // by page number
	top    Addr           // how much of the heap has been handed out
	spare  [][]Addr       // freed blocks, by size class
	blocks int
	// The two pages that were used last spare a copy of many short pieces its lookups.
	used [2]usedPage
}

type usedPage struct {
	number Addr
	*page
}

// Read fills p from addr.
func (m *Memory) Read(addr Addr, p []byte) {
	for len(p) > 0 {
		n := min(len(p), PageSize-int(addr%PageSize))
		if m.read(addr, p[:n]) {
			m.pool.settle()
		}
		addr, p = addr+Addr(n), p[n:]
	}
}

// read fills p from one page, and reports whether that is backed.
func (m *Memory) read(addr Addr, p []byte) bool {
	backing := m.find(addr / PageSize)
	if backing == nil {
		clear(p)
		return false
	}
	copy(p, m.pool.open(backing)[addr%PageSize:])
	return true
}

// Write stores p at addr. Past the fabric's memory limit the bytes are lost,
// which Fabric.OutOfMemory reports.
func (m *Memory) Write(addr Addr, p []byte) {
	for len(p) > 0 {
		backing := m.back(addr / PageSize)
		if backing == nil {
			return
		}
		n := copy(backing[addr%PageSize:], p)
		addr, p = addr+Addr(n), p[n:]
	}
}

func (m *Memory) find(number Addr) *page {
	for _, u := range &m.used {
		if u.number == number && u.page != nil {
			return u.page
		}
	}
	backing := m.pages[number]
	if backing != nil {
		m.used = [...]usedPage{{number, backing}, m.used[0]}
	}
	return backing
}

func (m *Memory) back(number Addr) *pageBytes {
	backing := m.find(number)
	if backing == nil {
		if m.pages == nil {
			m.pages = map[Addr]*page{}
		}
		if m.pool == nil {
			m.pool = new(pagePool)
		}
		if backing = m.pool.get(); backing == nil {
			return nil
		}
		m.pages[number] = backing
	}
	m.pool.settle()
	return m.pool.open(backing)
}

// CopyFrom copies n bytes from another memory, or from elsewhere in this one.
func (m *Memory) CopyFrom(to Addr, source *Memory, from Addr, n int64) {
	for n > 0 {
		backing := m.back(to / PageSize)
		if backing == nil {
			return
		}
		step := min(n, PageSize-int64(to%PageSize), PageSize-int64(from%PageSize))
		source.read(from, backing[to%PageSize:][:step])
		to, from, n = to.Plus(step), from.Plus(step), n-step
	}
}

// Discard gives back every page that the n bytes at addr touch.
func (m *Memory) Discard(addr Addr, n int64) {
	if n <= 0 || len(m.pages) == 0 {
		return
	}
	first, last := addr/PageSize, addr.Plus(n-1)/PageSize
	if last-first < Addr(len(m.pages)) {
		for number := first; number <= last; number++ {
			m.drop(number)
		}
		return
	}
	for number := range m.pages { // the order does not matter: pages are cleared on reuse
		if first <= number && number <= last {
			m.drop(number)
		}
	}
}

func (m *Memory) drop(number Addr) {
	if backing := m.pages[number]; backing != nil {
		delete(m.pages, number)
		m.pool.put(backing)
		m.used = [2]usedPage{}
	}
}

// WholePages rounds n bytes up to a multiple of the page size.
func WholePages(n int64) int64 { return (n + PageSize - 1) &^ (PageSize - 1) }

// Reserve sets aside n bytes of address space for good, starting on a page.
func (m *Memory) Reserve(n int64) Addr {
	addr := heapBase + m.top
	m.top += Addr(WholePages(n))
	return addr
}

// sizeClass returns the class of blocks, of PageSize<<class bytes, that hold n.
func sizeClass(n int64) int { return bits.Len64(uint64(max(n, 1)-1) / PageSize) }

// Alloc returns a block of n bytes that starts on a page. Like malloc it
// reuses freed addresses, which is what makes a registration cache pay.
func (m *Memory) Alloc(n int64) Addr {
	m.blocks++
	class := sizeClass(n)
	if class >= len(m.spare) || len(m.spare[class]) == 0 {
		return m.Reserve(PageSize << class)
	}
	last := len(m.spare[class]) - 1
	addr := m.spare[class][last]
	m.spare[class] = m.spare[class][:last]
	return addr
}

// Free returns the block of n bytes that Alloc gave, and forgets its contents.
func (m *Memory) Free(addr Addr, n int64) {
	m.blocks--
	m.Discard(addr, n)
	class := sizeClass(n)
	for class >= len(m.spare) {
		m.spare = append(m.spare, nil)
	}
	m.spare[class] = append(m.spare[class], addr)
}

// Blocks returns the number of blocks allocated and not yet freed.
func (m *Memory) Blocks() int { return m.blocks }
