//go:build wasip1

// Command guest is the core as a wasip1 reactor module. docs/wasm.md describes its exports and imports.
package main

import (
	"errors"
	"io"
	"unsafe"

	"github.com/rndv-project/rndv/ref"
)

//go:wasmimport rndv input_size
func inputSize(input int32) int64

//go:wasmimport rndv input_read
func inputRead(input int32, offset int64, into unsafe.Pointer, size uint32) int32

//go:wasmimport rndv output_write
func outputWrite(stream int32, from unsafe.Pointer, size uint32) int32

var (
	session = ref.Session{Host: host{}}
	// buffer holds the request and then the response. Being global keeps it from the collector.
	buffer []byte
)

//go:wasmexport rndv_version
func version() int32 { return ref.APIVersion }

//go:wasmexport rndv_request
func request(size uint32) unsafe.Pointer {
	buffer = make([]byte, size)
	return unsafe.Pointer(unsafe.SliceData(buffer))
}

//go:wasmexport rndv_call
func call() uint32 {
	buffer = session.Handle(buffer)
	return uint32(len(buffer))
}

//go:wasmexport rndv_response
func response() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(buffer)) }

type (
	host   struct{}
	input  int32
	output int32
)

func (host) Input(number int) (io.ReaderAt, int64) { return input(number), inputSize(int32(number)) }
func (host) Output(stream ref.Stream) io.Writer    { return output(stream) }

func (in input) ReadAt(p []byte, offset int64) (int, error) {
	n := int(inputRead(int32(in), offset, unsafe.Pointer(unsafe.SliceData(p)), uint32(len(p))))
	switch {
	case n < 0:
		return 0, errors.New("the host could not read the trace")
	case n < len(p):
		return n, io.EOF
	}
	return n, nil
}

func (out output) Write(p []byte) (int, error) {
	if outputWrite(int32(out), unsafe.Pointer(unsafe.SliceData(p)), uint32(len(p))) != 0 {
		return 0, errors.New("the host could not write the output")
	}
	return len(p), nil
}

func main() {}
