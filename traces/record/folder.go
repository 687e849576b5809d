package record

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/traces"
)

// folder holds one job's files: "rank-N", "note-PID", "unrecorded-0" and the notices from
// the ranks, "job.json" from the launcher, for a rerun "plan-N" and "stall-0",
// and for spawns "offer-0", "spawn-KEY" and "total-0".
type folder string

const (
	jobFile  = "job.json"
	maxRanks = 1 << 22
)

// jobInfo is what only the launcher knows.
type jobInfo struct {
	Command []string     `json:"command"`
	Stop    *traces.Stop `json:"stop,omitempty"`
	Relaxed bool         `json:"relaxed,omitempty"`
}

func (f folder) path(prefix string, number int) string {
	return filepath.Join(string(f), prefix+"-"+strconv.Itoa(number))
}

// numbers lists, in order, the numbers of the files with a prefix.
func (f folder) numbers(prefix string) []int {
	entries, _ := os.ReadDir(string(f))
	var list []int
	for _, entry := range entries {
		if rest, found := strings.CutPrefix(entry.Name(), prefix+"-"); found {
			if n, err := strconv.Atoi(rest); err == nil && strconv.Itoa(n) == rest {
				list = append(list, n)
			}
		}
	}
	slices.Sort(list)
	return list
}

// reset removes an earlier job's files, and no others.
func (f folder) reset(command []string) error {
	if err := os.MkdirAll(string(f), 0o777); err != nil {
		return err
	}
	for _, prefix := range []string{"rank", "note", "unrecorded", "early", "late", "end", "raised", "plan", "stall", "offer", "spawn", "total", "turn"} {
		for _, n := range f.numbers(prefix) {
			if _, err := os.Stat(filepath.Join(string(f), jobFile)); err != nil {
				return fmt.Errorf("%s is in the way, and is not from a recording", f.path(prefix, n))
			}
			if err := os.Remove(f.path(prefix, n)); err != nil {
				return err
			}
		}
	}
	return f.saveJob(jobInfo{Command: command})
}

func (f folder) saveJob(job jobInfo) error {
	return atomicfile.Write(filepath.Join(string(f), jobFile), func(out io.Writer) error { return json.NewEncoder(out).Encode(job) })
}

func (f folder) loadJob() (job jobInfo) {
	if text, err := os.ReadFile(filepath.Join(string(f), jobFile)); err == nil && json.Unmarshal(text, &job) != nil {
		return jobInfo{}
	}
	return job
}

// notes returns what the ranks had to say, each thing once.
func (f folder) notes() []string {
	var lines []string
	for _, n := range f.numbers("note") {
		text, _ := os.ReadFile(f.path("note", n))
		lines = slices.AppendSeq(lines, strings.FieldsFuncSeq(string(text), func(r rune) bool { return r < ' ' }))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// ranks is the headers of a job's files at one moment, with nil for a rank that has none.
type ranks []*rankHeader

func (f folder) readRanks() (ranks, error) {
	var list ranks
	for _, n := range f.numbers("rank") {
		h := new(rankHeader)
		err := f.readHeader(n, h)
		switch {
		case errors.Is(err, os.ErrPermission):
			return nil, err
		case err != nil || string(h.Magic[:]) != fileMagic: // it is being made
			continue
		case h.Version != fileVersion:
			return nil, fmt.Errorf("%s is from another version of the recorder", f.path("rank", n))
		case int(h.Rank) != n || n < 0 || h.Rank >= h.Ranks || h.Ranks > maxRanks || uint64(h.First) > uint64(h.Rank) || h.Used < headerSize || uint(h.Payload) >= uint(len(payloadModes)):
			return nil, fmt.Errorf("%s: %w", f.path("rank", n), errDamaged)
		case list == nil:
			list = make(ranks, h.Ranks)
		case h.First > 0:
			list = append(list, make(ranks, max(int(h.Ranks)-len(list), 0))...)
		}
		if int(h.Ranks) == len(list) || h.First > 0 { // otherwise it is of a later job
			list[n] = h
		}
	}
	// Children that have not begun, or are not recorded, have their ranks too.
	if total, _ := os.ReadFile(f.path("total", 0)); len(total) >= 4 && list != nil {
		list = append(list, make(ranks, max(int(min(binary.NativeEndian.Uint32(total), maxRanks))-len(list), 0))...)
	}
	return list, nil
}

func (f folder) readHeader(rank int, h *rankHeader) error {
	return binary.Read(io.NewSectionReader(reopener(f.path("rank", rank)), 0, headerSize), binary.NativeEndian, h)
}

// present visits the ranks that have a file.
func (r ranks) present(yield func(*rankHeader) bool) {
	for _, h := range r {
		if h != nil && !yield(h) {
			return
		}
	}
}

func (r ranks) all(holds func(*rankHeader) bool) bool {
	return len(r) > 0 && !slices.ContainsFunc(r, func(h *rankHeader) bool { return h == nil || !holds(h) })
}

// epoch is time 0 of the trace.
func (r ranks) epoch() (first int64) {
	for h := range r.present {
		if first == 0 || h.Epoch < first {
			first = h.Epoch
		}
	}
	return first
}

// still returns how long before a moment no rank had moved. It is 0 unless every rank is being recorded.
func (r ranks) still(at time.Time) time.Duration {
	if !r.all(func(h *rankHeader) bool { return h.Flags&incomplete == 0 }) {
		return 0
	}
	var last int64
	for h := range r.present {
		last = max(last, h.Epoch+h.Progress)
		if copied := time.Unix(0, h.Epoch+h.Copied); h.Copied != 0 && copied.Before(at) {
			at = copied // nothing is known of that rank since
		}
	}
	return max(time.Duration(at.UnixNano()-last), 0)
}

func (r ranks) stop(reason traces.StopReason, at time.Time) *traces.Stop {
	stop := &traces.Stop{Reason: reason, Still: traces.Time(r.still(at))}
	if r.epoch() != 0 {
		stop.At = traces.Time(max(at.UnixNano()-r.epoch(), 0))
	}
	if alive := r.lastAlive(); reason == traces.Exited && alive != 0 {
		// Nobody saw the job end. The others may have stood still only because a rank was dead.
		stop.Still, stop.Watched = min(stop.Still, traces.Time(r.still(time.Unix(0, alive)))), true
	}
	return stop
}

// lastAlive returns the last moment at which every rank that has not finalized was alive, or 0 if the files do not say.
func (r ranks) lastAlive() (first int64) {
	for h := range r.present {
		if h.Flags&finalized != 0 {
			continue
		}
		if h.Alive == 0 {
			return 0
		}
		if first == 0 || h.Epoch+h.Alive < first {
			first = h.Epoch + h.Alive
		}
	}
	return first
}

func (r ranks) traceHeader(job jobInfo) traces.Header {
	header := traces.Header{Ranks: len(r), Kind: traces.Recording, Command: job.Command, Stop: job.Stop, Relaxed: job.Relaxed}
	header.Live = job.Stop == nil && !r.all(func(h *rankHeader) bool { return h.Flags&finalized != 0 })
	for h := range r.present {
		// Copies are made at unrelated moments, and a killed rank makes no last one.
		header.Live = header.Live || (h.Copied != 0 && h.Flags&finalized == 0)
	}
	header.Processes = slices.Repeat([]traces.Process{{Incomplete: true}}, len(r))
	for h := range r.present {
		header.Processes[h.Rank] = traces.Process{
			Host: cString(h.Host[:]), PID: int(h.PID),
			ThreadMultiple: h.Flags&threadMultiple != 0, OwnThreads: h.Flags&ownThreads != 0, Incomplete: h.Flags&incomplete != 0,
			ThreadLevel: threadLevels[h.Flags&(threadSingle|threadFunneled|threadSerialized)],
			Heap:        h.Flags&seesHeap != 0, Instrumented: h.Flags&instrumented != 0, TouchesCut: h.Flags&touchesCut != 0,
		}
		if header.Payload == "" {
			line, _, _ := strings.Cut(cString(h.Library[:]), "\n")
			header.Payload, header.TagUB, header.Library = payloadModes[h.Payload], h.TagUB, strings.Join(strings.Fields(line), " ")
			header.Tuning = slices.Sorted(strings.FieldsFuncSeq(cString(h.Tuning[:]), func(r rune) bool { return r == '\n' }))
		}
	}
	return header
}
