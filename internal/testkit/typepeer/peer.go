// Package typepeer lets a test ask a real MPI library about datatypes: their
// bounds, their packed bytes, and how long packing takes.
package typepeer

import (
	"bufio"
	"bytes"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/gen/typegen"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/datatype"
)

//go:embed testdata/peer.c
var source []byte

// Window is how far on either side of its origin a packed message may reach.
const Window = 64 << 10

// Pattern is the byte, never zero, that the peer's memory holds at an offset from the origin.
func Pattern(offset int64) byte { return byte(uint32(offset)*2654435761>>16%255 + 1) }

var (
	// ErrRefused means that the library returned an error, or lacks a predefined type.
	ErrRefused = errors.New("the library refused")
	// ErrCrashed means that the library ended its process. The peer starts another.
	ErrCrashed = errors.New("the library crashed")
)

// Peer is a process of one rank that is linked with a real library.
type Peer struct {
	t       testing.TB
	program string
	process *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
}

// Start builds and starts a peer, which ends with the test.
func Start(t testing.TB, mpi mpitest.MPI) *Peer {
	t.Helper()
	var names bytes.Buffer
	var list string
	for i, name := range datatype.Names() {
		if name == "lb" || name == "ub" { // Open MPI's header turns their use into an error
			continue
		}
		fmt.Fprintf(&names, "#ifdef MPI_%[1]s\n#define NAME%[2]d {%[3]q, MPI_%[1]s},\n#else\n#define NAME%[2]d\n#endif\n",
			strings.ToUpper(name), i, name)
		list += fmt.Sprint(" NAME", i)
	}
	fmt.Fprintf(&names, "#define NAMES%s\n", list)
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "peer.c"), source, 0o600),
		os.WriteFile(filepath.Join(dir, "names.h"), names.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	p := &Peer{t: t, program: mpi.Compile(t, filepath.Join(dir, "peer.c"), "-O2")}
	p.start()
	t.Cleanup(p.stop)
	if _, err := p.ask("forget\n"); err != nil {
		t.Fatalf("%s does not start: %v", mpi.Name, err)
	}
	return p
}

func (p *Peer) start() {
	p.process = exec.Command(p.program)
	p.process.Env = append(mpitest.Env(), "OMPI_MCA_ess_singleton_isolated=1", "UCX_HANDLE_ERRORS=none")
	in, inErr := p.process.StdinPipe()
	out, outErr := p.process.StdoutPipe()
	if err := errors.Join(inErr, outErr, p.process.Start()); err != nil {
		p.t.Fatal(err)
	}
	p.in, p.out = in, bufio.NewReader(out)
}

func (p *Peer) stop() {
	p.in.Close()
	_ = p.process.Wait() // a crash has been reported already
}

// ask sends requests, one to a line, and returns an answer for each.
func (p *Peer) ask(requests string) ([]string, error) {
	_, err := io.WriteString(p.in, requests+"flush\n")
	answers := make([]string, strings.Count(requests, "\n"))
	for i := 0; i < len(answers) && err == nil; i++ {
		answers[i], err = p.out.ReadString('\n')
	}
	if err != nil {
		p.stop()
		p.start()
		return nil, ErrCrashed
	}
	if slices.Contains(answers, "refused\n") {
		return nil, ErrRefused
	}
	return answers, nil
}

// Define makes s the peer's type, and returns the library's bounds for each of s.Steps().
func (p *Peer) Define(s *typegen.Spec) ([]datatype.Bounds, error) {
	steps := s.Steps()
	requests := []byte("forget\n")
	for _, step := range steps {
		var order int
		if step.Fortran {
			order = 1
		}
		requests = fmt.Appendf(requests, "type %s %d %d", step.Name, order, len(step.Args))
		var old []int64
		for _, o := range step.Old {
			old = append(old, int64(slices.Index(steps, o)))
		}
		for _, list := range append(slices.Clip(step.Args), old) {
			requests = fmt.Appendf(requests, " %d %s", len(list), strings.Trim(fmt.Sprint(list), "[]"))
		}
		requests = append(requests, '\n')
	}
	answers, err := p.ask(string(requests))
	bounds := make([]datatype.Bounds, len(steps))
	for i := 0; i < len(steps) && err == nil; i++ {
		b := &bounds[i]
		_, err = fmt.Sscan(answers[i+1], &b.Size, &b.LB, &b.Extent, &b.TrueLB, &b.TrueExtent)
	}
	return bounds, err
}

// Pack returns count items packed from the Pattern, and by offset the bytes that
// are written when the Pattern from offset 0 is unpacked into them.
func (p *Peer) Pack(count int64) (packed []byte, unpacked map[int64]byte, err error) {
	answers, err := p.ask(fmt.Sprintln("pack", count))
	if err != nil {
		return nil, nil, err
	}
	digits, changes, _ := strings.Cut(strings.TrimSuffix(answers[0], "\n"), " ")
	packed, err = hex.DecodeString(digits)
	unpacked = make(map[int64]byte, len(packed))
	for change := range strings.FieldsSeq(changes) {
		offset, value, _ := strings.Cut(change, ":")
		at, atErr := strconv.ParseInt(offset, 10, 64)
		b, valueErr := strconv.Atoi(value)
		unpacked[at], err = byte(b), errors.Join(err, atErr, valueErr)
	}
	return packed, unpacked, err
}

// Timing is a number of calls that each pack or unpack Count items. They go round
// Buffers pairs of buffers: first all those in memory, then all the packed ones.
type Timing struct {
	Unpack                 bool
	Count, Calls, Buffers  int64
	MemoryStep, PackedStep int64
	LapShift               int64 // by which the buffers in memory move with each time round
}

// Laps is the number of shifts after which the buffers are back where they began.
const Laps = 16

// Time returns how long the library takes.
func (p *Peer) Time(t Timing) (time.Duration, error) {
	var unpack int
	if t.Unpack {
		unpack = 1
	}
	answers, err := p.ask(fmt.Sprintln("time", unpack, t.Count, t.Calls,
		t.Buffers, t.MemoryStep, t.PackedStep, t.LapShift))
	if err != nil {
		return 0, err
	}
	return time.ParseDuration(strings.TrimSpace(answers[0]) + "ns")
}
