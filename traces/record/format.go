package record

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/rndv-project/rndv/traces"
)

// This file mirrors c/format.h, which describes a rank's file.

const (
	fileMagic   = "rndvrank"
	fileVersion = 1
	headerSize  = 4096
)

// The flags of a rank.
const (
	threadMultiple = 1 << iota
	ownThreads
	incomplete
	finalized
	threadSingle
	threadFunneled
	threadSerialized
	seesHeap
	instrumented
	touchesCut
)

// The flags of a touch, above its kind.
const (
	touchPolls  = 4
	touchAtomic = 8
)

var threadLevels = map[int32]string{threadSingle: "single", threadFunneled: "funneled", threadSerialized: "serialized"}

// Why a rerun's rank left its plan.
const (
	following = iota
	leftForOtherCall
	leftAtStall
	leftAtEnd
)

var payloadModes = []traces.PayloadMode{traces.PayloadNone, traces.PayloadDigest, traces.PayloadFull}

type rankHeader struct {
	Magic                                                    [8]byte
	Version, Rank, Ranks, PID, TagUB, Payload, Flags, Inside int32
	Used, Epoch, Progress, Polled, LeftAt, FirstPin          int64
	Left, PinsPosted                                         int32
	Host                                                     [256]byte
	Library                                                  [1024]byte
	Turns, Summary, Start, PastStart, PastEnd, Copied        int64
	Tuning                                                   [2048]byte
	Alive, First                                             int64
}

func cString(b []byte) string {
	text, _, _ := bytes.Cut(b, []byte{0})
	return string(text)
}

// The kinds of record.
const (
	enterRecord = 1 + iota
	leaveRecord
	typeRecord
	siteRecord
	stackRecord
	commRecord
	summaryRecord
	framesRecord
	touchesRecord
)

type field byte

const (
	fEnd field = iota
	fCall
	fSite
	fName
	fComm
	fRoot
	fOp
	fValue
	fDatatype
	fError
	fGuessed
	fOvertaking
	fRequest
	fNewRequest
	fMessage
	fNewComm
	fMember
	fRemoteMember
	fMisses
	fSide
	fPeer
	fTag
	fCount
	fType
	fAddress
	fInPlace
	fUncommitted
	fEachCount
	fEachDispl
	fEachType
	fStarted
	fResult
	fSource
	fStatusTag
	fBytes
	fCancelled
	fResultError
	fDigest
	fData
	fSlot
	fNumber
	fWord
	fOldType
	fOpenList
	fCloseList
	fBound
	fOffset
	fBuildID
	fCaller
	fTarget
	fLocal
	fRemote
	fLocalStride
	fRemoteStride
	fRepeat
	fVector
	fElement
	fScale
	fFlag
	fOld
	fNotYet
	fIdentity
	fCollectives
	fSent
	fReceived
	fDoubtful
	fTopology
	fInNeighbor
	fOutNeighbor
	fExtraTarget
	fExtraType
	fDisp
	fExtraCount
	fModes
	fPath
	fItem
	fModified
	fIgnored
	fFrames
	fScript
	fStackPointer
	fFramePointer
	fFrameEnd
	fOutermost
	fBlock
	fFreedBlock
	fBlockOffset
	fBlockSize
	fSegment
	fSeparate
	fTouch
	fNewShape
	fShape
	fListed
	fListPlace
)

var errDamaged = errors.New("the file is damaged")

// scanner reads a file's records. After an error it gives zeros, which end any record.
type scanner struct {
	in   *bufio.Reader
	size int64
	err  error
}

// reopener opens its file for each read, since a job may have more ranks than a process has descriptors.
type reopener string

func (path reopener) ReadAt(b []byte, offset int64) (int, error) {
	file, err := os.Open(string(path))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(b, offset)
}

func newScanner(records *io.SectionReader, ranks int32) scanner {
	buffer := min(max((64<<20)/int(ranks), 2<<10), 256<<10)
	return scanner{in: bufio.NewReaderSize(records, buffer), size: records.Size()}
}

func (s *scanner) fail() {
	if s.err == nil {
		s.err = errDamaged
	}
}

func (s *scanner) byte() (b byte) {
	if s.err == nil {
		b, s.err = s.in.ReadByte()
	}
	return b
}

func (s *scanner) int() int64 {
	var bits uint64
	for shift := 0; shift < 70; shift += 7 {
		b := s.byte()
		bits |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return int64(bits>>1) ^ -int64(bits&1)
		}
	}
	s.fail()
	return 0
}

func (s *scanner) field() (field, int64) {
	key := field(s.byte())
	if key == fEnd {
		return fEnd, 0
	}
	return key, s.int()
}

func (s *scanner) bytes(n int64) []byte {
	if n < 0 {
		s.fail()
	} else if n > s.size && s.err == nil {
		s.err = io.ErrUnexpectedEOF
	}
	if s.err != nil {
		return nil
	}
	b := make([]byte, n)
	_, s.err = io.ReadFull(s.in, b)
	return b
}

func (s *scanner) word() int64 {
	var b [8]byte
	for i := range b {
		b[i] = s.byte()
	}
	return int64(binary.NativeEndian.Uint64(b[:]))
}
