package record

import (
	"cmp"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rndv-project/rndv/traces"
)

// notice is one of the short texts that c/ending.c writes beside a rank's file.
type notice struct {
	pid, ranks, number int
	at                 int64 // nanoseconds since 1970
	cause              traces.ExitCause
	message            string
	bereaved           bool // another rank was dead already
	finalized          bool

	call, arguments string
	// frames are innermost first. Those from callSite on are the call's callers.
	frames   []traces.Site
	callSite int

	exception string // its type
}

// notices is what a rank said of its first call before MPI_Init and after MPI_Finalize, of its end, and of an uncaught exception. Each may be nil.
type notices struct{ early, late, end, raised *notice }

func (f folder) readNotice(prefix string, rank int) *notice {
	text, _ := os.ReadFile(f.path(prefix, rank)) // one that is gone has been retracted
	n := new(notice)
	for line := range strings.Lines(string(text)) {
		if line, whole := strings.CutSuffix(line, "\n"); whole {
			n.readLine(line)
		}
	}
	if n.pid == 0 || map[string]string{"early": n.call, "late": n.call, "end": string(n.cause), "raised": n.exception}[prefix] == "" {
		return nil
	}
	return n
}

func (n *notice) readLine(line string) {
	key, value, _ := strings.Cut(line, " ")
	number, _ := strconv.ParseInt(value, 10, 64)
	switch key {
	case "pid":
		n.pid = int(number)
	case "ranks":
		n.ranks = int(number)
	case "number":
		n.number = int(number)
	case "at":
		n.at = number
	case "cause":
		n.cause = traces.ExitCause(value)
	case "message":
		n.message = value
	case "bereaved":
		n.bereaved = true
	case "finalized":
		n.finalized = true
	case "call":
		n.call, n.arguments, _ = strings.Cut(value, " ")
		n.callSite = len(n.frames)
	case "exception":
		n.exception = value
	case "line": // of a traceback, which has the outermost first
		line, rest, _ := strings.Cut(value, " ")
		var site traces.Site
		site.Line, _ = strconv.Atoi(line)
		site.Function, site.File, _ = strings.Cut(rest, " ")
		n.frames = append(n.frames, site)
	case "frame":
		offset, rest, _ := strings.Cut(value, " ")
		var site traces.Site
		site.Offset, _ = strconv.ParseUint(offset, 16, 64)
		site.BuildID, site.Module, _ = strings.Cut(rest, " ")
		n.frames = append(n.frames, site)
	}
}

// readNotices returns them by rank. If no rank got through MPI_Init, it also returns a place for each that the launcher started.
func (f folder) readNotices(headers ranks) (map[int]notices, ranks) {
	all := map[int]notices{}
	for _, prefix := range []string{"early", "late", "end", "raised"} {
		for _, rank := range f.numbers(prefix) {
			n := f.readNotice(prefix, rank)
			if n == nil || rank < 0 {
				continue
			}
			if len(headers) == 0 && prefix == "early" && rank < n.ranks && n.ranks <= maxRanks {
				headers = make(ranks, n.ranks)
			}
			if rank >= len(headers) || !n.isOf(headers[rank], prefix == "early" && n.ranks == len(headers)) {
				continue
			}
			said := all[rank]
			*map[string]**notice{"early": &said.early, "late": &said.late, "end": &said.end, "raised": &said.raised}[prefix] = n
			all[rank] = said
		}
	}
	return all, headers
}

// isOf tells a rank's notice from one that another process of the command has left.
func (n *notice) isOf(h *rankHeader, mayLackFile bool) bool {
	if h == nil {
		return mayLackFile
	}
	return n.pid == int(h.PID)
}

var (
	systemModule  = regexp.MustCompile(`^(ld-|linux-vdso|lib(c|m|pthread|gcc_s|stdc\+\+|c\+\+(abi)?|gfortran)[.-])`)
	libraryModule = regexp.MustCompile(`^(mca_|rndv-|librndv|lib(mpi|mpich|mca_\w+|open-\w+|pmix?2?|uc[mpst]\w*|fabric|event\w*)[.-])`)
)

func within(modules *regexp.Regexp, site traces.Site) bool {
	return modules.MatchString(path.Base(site.Module))
}

const mostFrames = 12

func (n *notice) uncaught() *traces.Exception {
	stack := slices.Clone(n.frames[max(len(n.frames)-mostFrames, 0):])
	slices.Reverse(stack)
	text := strings.TrimSuffix(n.exception+": "+strings.Join(strings.Fields(n.message), " "), ": ")
	return &traces.Exception{Text: strings.ToValidUTF8(text, "?"), Stack: stack}
}

// exit is the rank's end as the trace has it. Its stack has the program's own frames.
func (n *notice) exit(epoch int64, lines *lines) *traces.Exit {
	x := &traces.Exit{Cause: n.cause, At: traces.Time(n.at - epoch), Finalized: n.finalized}
	frames := slices.DeleteFunc(slices.Clone(n.frames), func(s traces.Site) bool { return within(systemModule, s) })
	class := traces.ErrOther
	switch n.cause {
	case traces.ByExit:
		x.Status = n.number
		if n.call == "" && len(frames) > 0 && within(libraryModule, frames[0]) {
			x.Cause = traces.FromOutside // a thread of the library has lost its launcher
		}
	case traces.ByAbort:
		x.Status = n.number
	case traces.BySignal:
		x.Signal = signalName(n.number)
	case traces.ByLibrary:
		class = traces.ErrorClass(n.number)
		x.Error, x.Message = class.String(), libraryMessage(n.message)
	}
	if n.bereaved && n.call != "" && n.cause != traces.ByExit && class == traces.ErrOther {
		x.Cause = traces.FromOutside
	}
	if x.Cause == traces.FromOutside {
		return &traces.Exit{Cause: x.Cause, At: x.At, Finalized: x.Finalized}
	}
	if n.call != "" {
		x.Call = "MPI_" + n.call + "(" + n.arguments + ")"
	}
	for _, site := range frames {
		site = lines.resolve(site)
		if !within(libraryModule, site) && site.Function != "_start" && len(x.Stack) < mostFrames {
			x.Stack = append(x.Stack, site)
		}
	}
	return x
}

func signalName(number int) string {
	names := map[syscall.Signal]string{
		syscall.SIGSEGV: "SIGSEGV", syscall.SIGBUS: "SIGBUS", syscall.SIGFPE: "SIGFPE",
		syscall.SIGILL: "SIGILL", syscall.SIGTRAP: "SIGTRAP", syscall.SIGABRT: "SIGABRT",
	}
	return cmp.Or(names[syscall.Signal(number)], "signal "+strconv.Itoa(number))
}

// mpichError has the class's text, and the innermost line of the error stack. Lines are separated by tabs.
var mpichError = regexp.MustCompile(`Fatal error in \w+: ([^\t]*?)(?:, error stack:.*\t[^\t:]*: *([^\t]+))?\t*$`)

func libraryMessage(text string) string {
	if parts := mpichError.FindStringSubmatch(text); parts != nil {
		text = strings.TrimSuffix(parts[1]+": "+parts[2], ": ")
	}
	return strings.Join(strings.Fields(text), " ")
}

// event is the notice's call, which the trace knows by name only.
func (n *notice) event(epoch int64, shared *tables, pending bool) *traces.Event {
	e := &traces.Event{Name: eventName(n.call), Start: traces.Time(max(n.at-epoch, 0)), Pending: pending}
	if n.callSite < len(n.frames) {
		e.Site = shared.site(n.frames[n.callSite])
	}
	return e
}

func eventName(procedure string) string { return strings.TrimSuffix(strings.ToLower(procedure), "_c") }

// lastCall returns the call that comes after those of a rank's file, if there is one:
// a call after MPI_Finalize, or a call that is not recorded and in which the rank died.
func (said notices) lastCall(epoch int64, shared *tables, endsInCall bool) *traces.Event {
	switch diesInCall := said.end != nil && said.end.call != "" && said.end.cause != traces.FromOutside; {
	case said.late != nil:
		return said.late.event(epoch, shared, diesInCall && said.end.call == said.late.call)
	case diesInCall && !endsInCall:
		return said.end.event(epoch, shared, true)
	}
	return nil
}
