// Package safejson keeps a trace's text from acting on a terminal that shows JSON.
package safejson

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf8"
)

func isControl(r rune) bool {
	return r >= 0x7f && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

// Escape rewrites the control characters that encoding/json lets through. They can only be within strings.
func Escape(text []byte) []byte {
	var escaped []byte
	for at := bytes.IndexFunc(text, isControl); at >= 0; at = bytes.IndexFunc(text, isControl) {
		r, size := utf8.DecodeRune(text[at:])
		escaped, text = fmt.Appendf(escaped, `%s\u%04x`, text[:at], r), text[at+size:]
	}
	if escaped == nil {
		return text
	}
	return append(escaped, text...)
}
