package record

import (
	"bytes"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rndv-project/rndv/traces"
)

// snapshot returns each rank's records as its header has them, and may bring the header up to date.
func (f folder) snapshot(headers ranks) ([]*io.SectionReader, error) {
	records := make([]*io.SectionReader, len(headers))
	for h := range headers.present {
		path := f.path("rank", int(h.Rank))
		if h.Summary != 0 {
			latest, err := f.readHalves(h)
			if err != nil {
				return nil, err
			}
			records[h.Rank] = io.NewSectionReader(bytes.NewReader(latest), 0, int64(len(latest)))
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Size() < h.Used { // a copy that was cut short
			h.Used, h.Flags = max(info.Size(), headerSize), h.Flags|incomplete
		}
		records[h.Rank] = io.NewSectionReader(reopener(path), headerSize, h.Used-headerSize)
	}
	return records, nil
}

// readHalves reads a file that keeps only its latest calls, again if they change places meanwhile.
func (f folder) readHalves(h *rankHeader) ([]byte, error) {
	const tries = 100
	for try := range tries {
		if h.Turns%2 != 0 {
			time.Sleep(time.Duration(try) * 100 * time.Microsecond)
		}
		data, err := os.ReadFile(f.path("rank", int(h.Rank)))
		var after rankHeader
		if err == nil {
			err = f.readHeader(int(h.Rank), &after)
		}
		if err != nil {
			return nil, err
		}
		whole := slices.IsSorted([]int64{0, h.PastStart, h.PastEnd, int64(len(data))}) && slices.IsSorted([]int64{0, h.Start, h.Used, int64(len(data))})
		if h.Turns%2 == 0 && after.Turns == h.Turns && whole {
			return slices.Concat(data[h.PastStart:h.PastEnd], data[h.Start:h.Used]), nil
		}
		if after.Rank == h.Rank {
			*h = after
		}
	}
	// It was killed while they changed places, or cut short: nothing is known of the rank.
	h.Turns, h.Flags = 0, h.Flags|incomplete
	return nil, nil
}

// settle finds out whether a job that was read rank by rank stood still meanwhile. If so the trace shows one moment.
func (f folder) settle(headers ranks, header *traces.Header) {
	const least = time.Second // also covers the skew between the nodes' clocks
	now := time.Now()
	again, err := f.readRanks()
	unchanged := func(a, b *rankHeader) bool { return a != nil && b != nil && a.Progress == b.Progress }
	if err != nil || !slices.EqualFunc(headers, again, unchanged) || headers.still(now) < least {
		return
	}
	header.Live = false
	if header.Stop == nil {
		// It may have been killed long ago, so its stillness proves nothing against the library.
		header.Stop = headers.stop(traces.Exited, now)
	}
}
