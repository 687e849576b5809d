package record

import (
	"bytes"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rndv-project/rndv/internal/excerpt"
	"github.com/rndv-project/rndv/traces"
)

// Merge writes the ranks' files in dir as one binary trace. The job may still be running.
func Merge(dir string, out io.Writer) error {
	return folder(dir).merge(folder(dir).loadJob(), out)
}

var errNoRanks = errors.New("the folder holds no rank's recording")

func (f folder) merge(job jobInfo, out io.Writer) error {
	headers, err := f.readRanks()
	if err != nil {
		return err
	}
	m := merger{folder: f, lines: newLines()}
	m.notices, m.headers = f.readNotices(headers)
	if len(m.headers) == 0 {
		return errNoRanks
	}
	if out == nil {
		return nil
	}
	if m.records, err = f.snapshot(m.headers); err != nil {
		return err
	}
	header := m.traceHeader(job)
	if !slices.ContainsFunc(m.headers, func(h *rankHeader) bool { return h != nil && h.Turns > 2 }) {
		_, err := m.join(header, out)
		return err
	}
	var windows bytes.Buffer
	pasts, err := m.join(header, &windows)
	if err != nil {
		return err
	}
	t, err := traces.ParseWithin(windows.Bytes(), traces.Limits{Ranks: len(pasts)})
	if err != nil {
		return err
	}
	return excerpt.Align(t, pasts, out)
}

// merger is a folder's files at one moment.
type merger struct {
	folder  folder
	headers ranks
	records []*io.SectionReader
	notices map[int]notices
	lines   *lines
}

func (m *merger) traceHeader(job jobInfo) traces.Header {
	header := m.headers.traceHeader(job)
	if header.Live {
		m.folder.settle(m.headers, &header)
	}
	if len(m.folder.numbers("unrecorded")) > 0 {
		header.Lacks = append(header.Lacks, traces.LacksProcesses)
	}
	for rank, said := range m.notices {
		header.Processes[rank].Early = said.early != nil
		if said.raised != nil {
			header.Processes[rank].Exception = said.raised.uncaught()
		}
		if said.end != nil {
			header.Processes[rank].Exit = said.end.exit(m.headers.epoch(), m.lines)
		}
	}
	return header
}

// join writes the ranks' records in the order of time, and returns what each says of the calls that it has dropped.
func (m *merger) join(header traces.Header, out io.Writer) ([]*excerpt.Past, error) {
	w := traces.NewWriter(out, header)
	shared, epoch := newTables(w, len(m.headers), m.lines), m.headers.epoch()
	var readers byTime
	pasts := slices.Repeat([]*excerpt.Past{{}}, len(m.headers))
	for rank, h := range m.headers {
		if early := m.notices[rank].early; early != nil {
			e := early.event(epoch, shared, h == nil)
			e.Start = 0 // the trace's clock begins with MPI_Init
			w.Write(traces.WorldRank(rank), e)
		}
		if h != nil {
			r := newRankReader(m.records[rank], h, epoch, shared)
			readers, pasts[rank] = append(readers, r), &r.past
		}
	}
	for heap.Init(&readers); len(readers) > 0; {
		r := readers[0]
		if e := r.next(); e != nil {
			w.Write(r.rank, e)
			heap.Fix(&readers, 0)
			continue
		}
		if r.err != nil && !errors.Is(r.err, io.EOF) && !errors.Is(r.err, io.ErrUnexpectedEOF) {
			return nil, fmt.Errorf("%s: %w", m.folder.path("rank", int(r.rank)), r.err)
		}
		if e := m.notices[int(r.rank)].lastCall(epoch, shared, r.endsInCall); e != nil && !r.wentOn {
			w.Write(r.rank, e)
		}
		heap.Pop(&readers)
	}
	return pasts, w.Close()
}

// byTime is a heap with the reader that is furthest behind on top.
type byTime []*rankReader

func (h byTime) Len() int           { return len(h) }
func (h byTime) Less(i, j int) bool { return h[i].clock < h[j].clock }
func (h byTime) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byTime) Push(r any)        { *h = append(*h, r.(*rankReader)) }

func (h *byTime) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
