package ref

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/typetable"
	"github.com/rndv-project/rndv/ref/internal/view"
	"github.com/rndv-project/rndv/traces"
)

// APIVersion is the version of the JSON requests and of the Wasm module's exports.
// Later releases add operations and fields under the same version.
const APIVersion = 1

// Host gives a Session its input and takes its output, so that the core itself touches no file.
type Host interface {
	// Input returns the bytes of a trace, by a number of the host's choosing.
	Input(number int) (source io.ReaderAt, size int64)
	// Output returns where one of an operation's outputs goes.
	Output(stream Stream) io.Writer
}

// Stream numbers an operation's outputs.
type Stream int

// The streams.
const (
	TraceStream    Stream = 1 // a converted or simulated trace, or a witness
	WireStream     Stream = 2 // wire events, as JSON Lines
	ProgressStream Stream = 3 // lines of two numbers: the work done, and the work in all
)

// Request is the JSON form of any operation.
type Request struct {
	Op      string          `json:"op"`                // the function's name in lower case, such as "check"
	Trace   int             `json:"trace,omitempty"`   // the Host's number for the input
	Other   int             `json:"other,omitempty"`   // and for the second input of a diff
	Limits  traces.Limits   `json:"limits,omitzero"`   // for reading it
	Outputs []Stream        `json:"outputs,omitempty"` // the optional outputs that the host wants
	Params  json.RawMessage `json:"params,omitempty"`  // the operation's own request
	// Damage is for an input that is a whole copy of a damaged file. It says where that one broke off.
	Damage *traces.Damage `json:"damage,omitempty"`
}

// Response is the JSON form of any answer. It has a Result or an Error.
type Response struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
	// BadTrace says that the Error is about the host's input of number Input, not about the request.
	BadTrace bool `json:"bad_trace,omitempty"`
	Input    int  `json:"input,omitempty"`
}

// Session answers JSON requests. It keeps the trace that it opened last, so
// a host gives new bytes a new number.
type Session struct {
	Host Host

	opened *traces.Trace
	number int
	viewer *view.Viewer // of the opened trace
}

// Handle answers one [Request] with one [Response].
func (s *Session) Handle(request []byte) []byte {
	var response Response
	result, err := s.handle(request)
	if err == nil {
		response.Result, err = json.Marshal(result)
	}
	if err != nil {
		var bad traceError
		response = Response{Error: err.Error(), BadTrace: errors.As(err, &bad)}
		response.Input = bad.input
	}
	text, _ := json.Marshal(response) // it holds only valid JSON and a string
	return text
}

type traceError struct {
	error
	input int
}

func decode(text []byte, into any) error {
	if len(text) == 0 {
		return nil
	}
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	if err := d.Decode(into); err != nil {
		return fmt.Errorf("the request is malformed: %w", err)
	}
	return nil
}

func (s *Session) handle(text []byte) (result any, err error) {
	defer func() {
		// A Wasm instance would not survive a panic, and its host would lose the message.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("this is a bug in rndv, please report it with the trace: %v", fault)
		}
	}()
	var r Request
	if err := decode(text, &r); err != nil {
		return nil, err
	}
	switch r.Op {
	case "check":
		return onTrace(s, &r, Check)
	case "run":
		return onTrace(s, &r, func(t *traces.Trace, p RunRequest) (*RunResponse, error) {
			return Run(t, p, RunOutputs{Trace: s.output(&r, TraceStream), Wire: s.output(&r, WireStream)})
		})
	case "sweep":
		return onTrace(s, &r, Sweep)
	case "explore":
		return onTrace(s, &r, func(t *traces.Trace, p ExploreRequest) (*ExploreResponse, error) {
			return Explore(t, p, ExploreOutputs{Witness: s.output(&r, TraceStream), Progress: s.output(&r, ProgressStream)})
		})
	case "why":
		return onTrace(s, &r, Why)
	case "diff":
		return onTrace(s, &r, func(a *traces.Trace, p DiffRequest) (*DiffResponse, error) {
			b, err := s.open(r.Other, r.Limits)
			if err != nil {
				return nil, err
			}
			return Diff(a, b, p)
		})
	case "shrink":
		return onTrace(s, &r, func(t *traces.Trace, p ShrinkRequest) (*ShrinkResponse, error) {
			return shrinkShowing(t, p, s.Host.Output(TraceStream), s.output(&r, ProgressStream))
		})
	case "view":
		return onTrace(s, &r, s.view)
	case "settings":
		return withParams(&r, Settings)
	case "stats":
		return onTrace(s, &r, Stats)
	case "convert":
		return onTrace(s, &r, func(t *traces.Trace, p ConvertRequest) (*ConvertResponse, error) {
			return Convert(t, p, s.Host.Output(TraceStream))
		})
	case "type":
		return withParams(&r, Type)
	}
	return nil, fmt.Errorf("there is no operation %q", r.Op)
}

func withParams[P, R any](r *Request, operation func(P) (R, error)) (any, error) {
	var params P
	if err := decode(r.Params, &params); err != nil {
		return nil, err
	}
	return operation(params)
}

func onTrace[P, R any](s *Session, r *Request, operation func(*traces.Trace, P) (R, error)) (any, error) {
	return withParams(r, func(params P) (none R, err error) {
		if s.opened == nil || s.number != r.Trace {
			s.number, s.viewer = r.Trace, nil
			if s.opened, err = s.open(r.Trace, r.Limits); err != nil {
				return none, err
			}
			s.opened.Damage = cmp.Or(s.opened.Damage, r.Damage)
		}
		return operation(s.opened, params)
	})
}

func (s *Session) open(number int, limits traces.Limits) (*traces.Trace, error) {
	source, size := s.Host.Input(number)
	if size < 0 {
		return nil, fmt.Errorf("the host has no input %d", number)
	}
	t, err := traces.Open(source, size, limits)
	if err == nil {
		_, err = typetable.Plain(t.Types)
	}
	if err != nil {
		return nil, traceError{err, number}
	}
	return t, nil
}

// output returns a stream if the request asks for it, and otherwise nil.
func (s *Session) output(r *Request, stream Stream) io.Writer {
	if slices.Contains(r.Outputs, stream) {
		return s.Host.Output(stream)
	}
	return nil
}
