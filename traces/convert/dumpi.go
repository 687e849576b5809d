package convert

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

const (
	dumpiMagic = "\xff\xaa\xddDUMPI"
	// dumpiCalls is the number of MPI functions. The labels after them mark other functions and the stream's end.
	dumpiCalls = 290
	dumpiEnd   = dumpiCalls + 3

	// The bits of a record's mask, which says what it has.
	dumpiStatuses = 3
	dumpiCPUTime  = 1 << 2
	dumpiWallTime = 1 << 3
	dumpiThread   = 1 << 6
	dumpiCounters = 1 << 7
)

var dumpiSuffix = regexp.MustCompile(`(-\d+\.bin|\.meta)$`)

// importDUMPI goes by way of the text form, whose reader works out what each split gives.
func importDUMPI(path string, limits traces.Limits) ([]byte, error) {
	prefix := dumpiSuffix.ReplaceAllString(path, "")
	meta, err := os.ReadFile(prefix + ".meta")
	if err != nil {
		return nil, fmt.Errorf("a DUMPI trace needs its meta file: %w", err)
	}
	_, count, _ := strings.Cut(string(meta), "numprocs=")
	ranks, err := strconv.Atoi(strings.TrimSpace(strings.SplitN(count, "\n", 2)[0]))
	if err != nil {
		return nil, fmt.Errorf("%s.meta does not give numprocs", filepath.Base(prefix))
	}
	if err := limits.CheckRanks(ranks); err != nil {
		return nil, err
	}
	var calls bytes.Buffer
	run := &dumpiRun{out: json.NewEncoder(&calls)}
	for rank := range ranks {
		run.world = append(run.world, int64(rank))
	}
	for rank := range ranks {
		name := fmt.Sprintf("%s-%04d.bin", prefix, rank)
		data, err := os.ReadFile(name)
		if err == nil {
			err = run.readRank(rank, data)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Base(name), err)
		}
	}
	lacks := []traces.Gap{traces.LacksCollectives, traces.LacksDatatypes, traces.LacksBuffers}
	// DUMPI writes MPI_ANY_SOURCE as -1, which is also MPICH's MPI_PROC_NULL.
	if run.holes || (run.nullIsMinusOne && run.blindReceives) {
		lacks = append(lacks, traces.LacksCalls)
	}
	header, err := json.Marshal(map[string]any{"format": "rndv-trace", "ranks": ranks, "kind": traces.Recording, "payload": traces.PayloadNone, "lacks": lacks})
	return append(append(header, '\n'), calls.Bytes()...), err
}

type dumpiRun struct {
	out                                  *json.Encoder
	world                                []int64
	holes, nullIsMinusOne, blindReceives bool
}

// dumpiFile reads one rank's big-endian records. Past the end it reads zeros, and notes that.
type dumpiFile struct {
	*dumpiRun
	data     []byte
	at       int
	short    bool
	rank     int
	mask     int64
	sizes    []int64            // of the datatypes
	comms    map[int64]string   // by DUMPI's number
	members  map[string][]int64 // of the communicators whose world ranks are plain
	groups   map[int64][]int64
	receives map[int64]bool // whether each request is one
}

func (f *dumpiFile) int(size int) int64 {
	if f.at < 0 || f.at+size > len(f.data) {
		f.short = true
		return 0
	}
	n := int64(int8(f.data[f.at]))
	for _, b := range f.data[f.at+1 : f.at+size] {
		n = n<<8 | int64(b)
	}
	f.at += size
	return n
}

func (f *dumpiFile) list(size int) (values []int64) {
	for n := f.int(4); n > 0 && !f.short; n-- {
		values = append(values, f.int(size))
	}
	return values
}

// section returns an offset of the index that ends the file, counting from its last, or 0 if it has none.
func (f *dumpiFile) section(fromEnd int) int {
	for i := 1; i <= fromEnd; i++ {
		if at := len(f.data) - 8*i; at < 8 || string(f.data[at:at+8]) == dumpiMagic {
			return 0
		}
	}
	return int(min(binary.BigEndian.Uint64(f.data[len(f.data)-8*fromEnd:]), uint64(len(f.data))))
}

func (r *dumpiRun) readRank(rank int, data []byte) error {
	const footerSection, bodySection, sizesSection = 2, 3, 7
	f := &dumpiFile{dumpiRun: r, data: data, rank: rank, comms: map[int64]string{1: "null", 2: "world", 3: "self"}, receives: map[int64]bool{}}
	const emptyGroup = 2
	f.members, f.groups = map[string][]int64{"world": r.world, "self": {int64(rank)}}, map[int64][]int64{emptyGroup: {}}
	if !bytes.HasPrefix(data, []byte(dumpiMagic)) || f.section(bodySection) != len(dumpiMagic) {
		return errors.New("it is not a whole DUMPI trace: the index at its end is missing")
	}
	f.at = f.section(sizesSection)
	if f.at > 0 {
		f.sizes = f.list(4)
	}
	f.at = len(dumpiMagic) + 4
	seen, err := f.readCalls(f.int(4))
	// The footer counts the calls that were made, whether they were traced or not.
	f.at = f.section(footerSection) + 8
	for label := range int64(dumpiCalls) {
		made := f.int(4)
		_, matters := dumpiRecords[label]
		r.holes = r.holes || (matters && made != seen[label])
	}
	return err
}

// head reads what comes before a record's arguments, and reports whether that looks like one.
func (f *dumpiFile) head() (label, thread int64, start, stop traces.Time, plausible bool) {
	label, f.mask, plausible = f.int(2), f.int(1), true
	if f.mask&dumpiThread != 0 {
		thread = f.int(2)
	}
	moment := func() traces.Time {
		seconds, nanoseconds := uint16(f.int(2)), f.int(4)
		plausible = plausible && nanoseconds >= 0 && nanoseconds < 1e9
		return traces.Time(seconds)*1e9 + traces.Time(nanoseconds)
	}
	for _, clock := range [...]int64{dumpiCPUTime, dumpiWallTime} {
		if f.mask&clock != 0 {
			start, stop = moment(), moment()
		}
	}
	if f.mask&dumpiCounters != 0 {
		f.at += 16 * int(uint8(f.int(1)))
	}
	return label, thread, start, stop, plausible && !f.short && label >= 0 && label < dumpiEnd && stop >= start
}

func (f *dumpiFile) readCalls(epoch int64) (seen map[int64]int64, err error) {
	seen = map[int64]int64{}
	for !f.atEnd() {
		offset := f.at
		label, thread, start, stop, plausible := f.head()
		if !plausible {
			return seen, fmt.Errorf("the record at byte %d is damaged", offset)
		}
		seen[label]++
		record, needed := dumpiRecords[label]
		call := map[string]any{"rank": f.rank, "call": record.call, "thread": max(thread, 0), "start_ns": epoch*1e9 + int64(start), "duration_ns": int64(stop - start)}
		if needed && record.layout != "?" {
			err = f.arguments(record, call)
		} else if makesGroup(label) {
			f.readGroup(label)
		} else {
			err = f.skip(start)
		}
		if err == nil && f.short {
			err = errors.New("it runs past the end of the file")
		}
		if err != nil {
			return seen, fmt.Errorf("the record at byte %d: %w", offset, err)
		}
		if needed {
			err = f.out.Encode(call)
		} else if name := dumpiUnmodelled[label]; name != "" {
			call["call"], call["name"] = "unmodelled", name
			err = f.out.Encode(call)
		}
	}
	return seen, err
}

// atEnd reports whether the stream's end mark is next, and the header after it.
func (f *dumpiFile) atEnd() bool {
	const headerSection = 4
	return f.at+2 == f.section(headerSection) && f.at+2 <= len(f.data) && binary.BigEndian.Uint16(f.data[f.at:]) == dumpiEnd
}

// skip passes arguments that rndv has no use for. Records have no lengths, so it
// looks for the next head: the same mask, and times that follow on.
func (f *dumpiFile) skip(since traces.Time) error {
	mask := f.mask
	if mask&dumpiWallTime == 0 {
		return errors.New("a trace without wall-clock times cannot be read past this call; set timestamp to full in dumpi.conf")
	}
	for ; f.at < len(f.data) && !f.atEnd(); f.at++ {
		next := *f
		if _, _, start, _, plausible := next.head(); plausible && next.mask&^dumpiStatuses == mask&^dumpiStatuses && start >= since {
			return nil
		}
	}
	return nil
}

// dumpiUnmodelled has the calls that communicate and are read by name only. DUMPI numbers each run of names from its key.
var dumpiUnmodelled = func() map[int64]string {
	names := map[int64]string{}
	for first, run := range map[int64]string{
		130: "comm_accept comm_connect comm_disconnect comm_get_parent comm_join comm_spawn comm_spawn_multiple",
		141: `accumulate get put win_complete win_create win_fence win_free win_get_group win_lock win_post win_start win_test
			win_unlock win_wait alltoallw exscan`,
		230: `file_open file_close file_delete file_set_size file_preallocate file_get_size file_get_group file_get_amode
			file_set_info file_get_info file_set_view file_get_view file_read_at file_read_at_all file_write_at file_write_at_all
			file_iread_at file_iwrite_at file_read file_read_all file_write file_write_all file_iread file_iwrite file_seek
			file_get_position file_get_byte_offset file_read_shared file_write_shared file_iread_shared file_iwrite_shared
			file_read_ordered file_write_ordered file_seek_shared file_get_position_shared file_read_at_all_begin
			file_read_at_all_end file_write_at_all_begin file_write_at_all_end file_read_all_begin file_read_all_end
			file_write_all_begin file_write_all_end file_read_ordered_begin file_read_ordered_end file_write_ordered_begin
			file_write_ordered_end file_get_type_extent register_datarep file_set_atomicity file_get_atomicity file_sync`,
	} {
		for i, name := range strings.Fields(run) {
			if !mpi.Harmless(name) {
				names[first+int64(i)] = name
			}
		}
	}
	return names
}()
