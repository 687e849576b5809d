package traces

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/rndv-project/rndv/internal/mpi"
)

// A binary trace is the magic, the version as four bytes, and then frames.
// The magic's odd bytes expose a transfer in text mode.
const magic = "\x89RNDV\r\n\x1a"

const (
	preambleSize  = len(magic) + 4
	frameHeadSize = 22
)

type frameKind byte

const (
	headerFrame      frameKind = 'H' // the Header, as JSON
	definitionsFrame frameKind = 'D' // a JSON array of definitions
	chunkFrame       frameKind = 'C' // one rank's next events, after their outcomes
	outcomesFrame    frameKind = 'O' // outcomes for events of a rank's earlier chunks
	endFrame         frameKind = 'E' // the Stop, as JSON, or nothing
)

// Features says which costly kinds of call a rank makes, so that a consumer can prepare for them.
type Features uint8

// The features of a rank's calls.
const (
	ManyThreads Features = 1 << iota // calls from a thread other than the first
	ReadySends
	OneSided // ARMCI calls, loads and stores
	WindowsOrFiles
	LoadsAndStores // among the touches of its Memory
)

var featuresOf = func() (all [1 << 8]Features) {
	for row := range mpi.Calls {
		all[row.Code] = Features(bit(row.Mode == mpi.Ready, uint64(ReadySends)) | bit(row.OneSided(), uint64(OneSided)) |
			bit(row.Object != "", uint64(WindowsOrFiles)))
	}
	return all
}()

func (e *Event) features() Features {
	features := featuresOf[e.Call] | Features(bit(e.Thread != 0, uint64(ManyThreads)))
	if e.Memory != nil && len(e.Memory.Touches) > 0 {
		features |= e.Memory.features()
	}
	return features
}

// frameHead has a checksum of its own, so that a frame cut short can be told from a damaged length.
type frameHead struct {
	kind     frameKind
	features Features
	rank     uint32
	events   uint32
	size     uint32
	checksum uint32
}

// Digest returns the CRC-32C of data, as payload digests and frames have it.
func Digest(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

func (h frameHead) append(b []byte) []byte {
	from := len(b)
	b = append(b, byte(h.kind), byte(h.features))
	for _, v := range [...]uint32{h.rank, h.events, h.size, h.checksum} {
		b = binary.LittleEndian.AppendUint32(b, v)
	}
	return binary.LittleEndian.AppendUint32(b, Digest(b[from:]))
}

func parseFrameHead(b []byte) (frameHead, bool) {
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(b[2+4*i:]) }
	head := frameHead{frameKind(b[0]), Features(b[1]), word(0), word(1), word(2), word(3)}
	return head, word(4) == Digest(b[:frameHeadSize-4])
}
