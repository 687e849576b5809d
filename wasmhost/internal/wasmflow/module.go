// Package wasmflow rewrites the Wasm that Go emits so that it runs faster, and computes the same.
//
// Go turns every jump into a trip through one switch at the top of the function, since a goroutine
// must be able to resume anywhere. Runtimes compile that badly. Here jumps become plain branches and loops,
// and only resuming goes through a switch. A function of any other shape is left as it is.
package wasmflow

import (
	"encoding/binary"
	"errors"
)

const (
	headerSize      = 8
	typeSection     = 1
	functionSection = 3
	codeSection     = 10
)

// Rewrite returns a module that Go's linker wrote, with its functions straightened.
func Rewrite(module []byte) ([]byte, error) {
	in := reader{rest: module}
	out := append([]byte{}, in.bytes(headerSize)...)
	var signatures, parameters []int // the number of parameters, by type and by function
	for len(in.rest) > 0 && !in.failed {
		id := in.byte()
		body := in.sized()
		section := reader{rest: body}
		switch id {
		case typeSection:
			for range section.length() {
				section.byte()
				signatures = append(signatures, len(section.sized()))
				section.sized()
			}
		case functionSection:
			for range section.length() {
				if index := section.uint(); index < uint64(len(signatures)) {
					parameters = append(parameters, signatures[index])
				}
			}
		case codeSection:
			body = binary.AppendUvarint(nil, section.uint())
			for _, n := range parameters {
				body = appendSized(body, rewriteFunction(section.sized(), n))
			}
			section.failed = section.failed || len(section.rest) > 0
		}
		out, in.failed = appendSized(append(out, id), body), in.failed || section.failed
	}
	if in.failed {
		return nil, errors.New("the Wasm module is malformed")
	}
	return out, nil
}

func appendSized(out, body []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(body))), body...)
}

func rewriteFunction(body []byte, parameters int) []byte {
	in := reader{rest: body}
	groups, locals := in.uint(), uint64(parameters)
	declarations := in.rest
	for i := uint64(0); i < groups && !in.failed; i++ {
		locals += in.uint()
		in.byte()
	}
	declarations = declarations[:len(declarations)-len(in.rest)]
	code := in.instructions()
	if in.failed {
		return body
	}
	if f, ok := parseFunction(code); ok {
		code = f.straighten()
	}
	out := append(binary.AppendUvarint(nil, groups+1), declarations...)
	out = append(out, scratchLocals, typeI32)
	for _, i := range unrollCopies(code, locals) {
		out = i.append(out)
	}
	return out
}
