package traces

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rndv-project/rndv/internal/base/suggest"
)

// object is one JSON object being read field by field. It keeps the first
// error, so that the code that reads a call needs no checks between fields.
type object struct {
	fields []field
	sketch uint64 // of their names, since most that are asked for are absent
	asked  []string
	err    *error
}

// field is a name and its JSON value; the zero field is one that is absent.
type field struct {
	name []byte
	raw  []byte
	used bool
	err  *error
}

func (o *object) parse(text []byte, err *error) {
	*o = object{fields: o.fields[:0], asked: o.asked[:0], err: err}
	var storage [32][]byte
	parts := splitTopLevel(storage[:0], text)
	for i := 0; i+1 < len(parts); i += 2 {
		name := fieldName(parts[i])
		if o.has(string(name)) {
			o.fail("%q is given twice", name)
		}
		if len(o.fields) == 100 {
			o.fail("the object has over 100 fields")
			break
		}
		o.fields = append(o.fields, field{name: name, raw: parts[i+1], err: err})
		o.sketch |= sketchOf(name)
	}
}

// fieldName is a key in lower case and without spaces around it, as most are already.
func fieldName(key []byte) []byte {
	name := key[1 : len(key)-1]
	for _, c := range name {
		if (c < 'a' || c > 'z') && c != '_' {
			return []byte(strings.ToLower(strings.TrimSpace(unquote(key))))
		}
	}
	return name
}

// sketchOf is a name's bit in an object's sketch.
func sketchOf[T string | []byte](name T) uint64 {
	if len(name) == 0 {
		return 1
	}
	return 1 << ((uint(name[0]) + 7*uint(name[len(name)-1]) + 11*uint(len(name))) % 64)
}

// splitTopLevel cuts a valid JSON object or array at its own commas and colons.
func splitTopLevel(parts [][]byte, text []byte) [][]byte {
	depth, from := 0, 1
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']', ',', ':':
			if depth == 1 {
				if part := bytes.TrimSpace(text[from:i]); len(part) > 0 {
					parts = append(parts, part)
				}
				from = i + 1
			}
			if c == '}' || c == ']' {
				depth--
			}
		}
	}
	return parts
}

func unquote(raw []byte) string {
	if len(raw) < 2 || raw[0] != '"' {
		return string(raw)
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1])
	}
	var s string
	_ = json.Unmarshal(raw, &s) // the whole object was validated
	return s
}

func (o *object) fail(format string, args ...any) {
	if *o.err == nil {
		*o.err = fmt.Errorf(format, args...)
	}
}

func (o *object) has(name string) bool {
	return o.sketch&sketchOf(name) != 0 && slices.ContainsFunc(o.fields, func(f field) bool { return string(f.name) == name })
}

// get returns the first of the names that is present.
func (o *object) get(names ...string) field {
	o.asked = append(o.asked, names...)
	for _, name := range names {
		if o.sketch&sketchOf(name) == 0 {
			continue
		}
		for i := range o.fields {
			if string(o.fields[i].name) == name {
				o.fields[i].used = true
				return o.fields[i]
			}
		}
	}
	return field{err: o.err}
}

// need is get for a field that must be there.
func (o *object) need(names ...string) field {
	f := o.get(names...)
	if !f.present() && *o.err == nil {
		*o.err = missingField(names[len(names)-1])
	}
	return f
}

type missingField string

func (m missingField) Error() string { return fmt.Sprintf("%q is missing", string(m)) }

// finish refuses any field that was not read: a misspelt one must not silently take its default.
func (o *object) finish(what string) {
	for _, f := range o.fields {
		if f.used || string(f.name) == "comment" {
			continue
		}
		var missing missingField
		hint := suggest.Hint(string(f.name), o.asked)
		if errors.As(*o.err, &missing) && hint == fmt.Sprintf("; did you mean %q?", string(missing)) {
			*o.err = nil
		}
		if slices.Contains(o.asked, string(f.name)) {
			o.fail("%q repeats what another field says", f.name)
		}
		o.fail("%s has no field %q%s", what, f.name, hint)
	}
}

func (f field) present() bool { return f.raw != nil }

func (f field) fail(want string) {
	if *f.err == nil {
		*f.err = fmt.Errorf("%q is %.60s, and must be %s", f.name, f.raw, want)
	}
}

func (f field) text() string {
	if f.present() && (f.raw[0] == '{' || f.raw[0] == '[') {
		f.fail("text")
	}
	return unquote(f.raw)
}

// word is the value as a keyword: in lower case, without "MPI_".
func (f field) word() string {
	if !f.present() {
		return ""
	}
	return plainName(f.text())
}

// int reads a whole number, in quotes or not, also as 1e6, 4.0 or "0x10".
func (f field) int(absent, low, high int64) int64 {
	if !f.present() {
		return absent
	}
	n, ok := parseInt(strings.TrimSpace(unquote(f.raw)))
	if !ok {
		f.fail("a whole number")
		return absent
	}
	if n < low || n > high {
		f.fail(fmt.Sprintf("from %d to %d", low, high))
		return absent
	}
	return n
}

func parseInt(text string) (int64, bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, true
	}
	if digits, ok := strings.CutPrefix(strings.ToLower(text), "0x"); ok {
		n, err := strconv.ParseInt(digits, 16, 64)
		return n, err == nil
	}
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || x != math.Trunc(x) || math.Abs(x) > 1<<53 {
		return 0, false
	}
	return int64(x), true
}

func (f field) int64(absent int64) int64 { return f.int(absent, math.MinInt64, math.MaxInt64) }
func (f field) int32() int32             { return int32(f.int(0, math.MinInt32+16, math.MaxInt32)) }
func (f field) number() int32            { return int32(f.int(0, 0, math.MaxInt32)) }

func (f field) bool(absent bool) bool {
	if !f.present() {
		return absent
	}
	b, err := strconv.ParseBool(f.word())
	if err != nil {
		f.fail("true or false")
	}
	return b
}

func (f field) size() int64 {
	if n, ok := parseInt(f.text()); ok || !f.present() {
		return n
	}
	n, err := ParseSize(f.text())
	if err != nil {
		f.fail(`a size such as 4096 or "12KiB"`)
	}
	return n
}

func (f field) time() Time {
	if n, ok := parseInt(f.text()); (ok && n >= 0) || !f.present() {
		return Time(n)
	}
	d, err := time.ParseDuration(strings.ReplaceAll(f.word(), " ", ""))
	if err != nil || d < 0 {
		f.fail(`a whole number of nanoseconds, or a time such as "5us" or "2ms"`)
	}
	return Time(d)
}

// choice returns the place of the value among names, and 0 if it is absent.
func (f field) choice(names []string) int {
	if !f.present() {
		return 0
	}
	i := slices.Index(names, strings.TrimPrefix(f.word(), "err_"))
	if i < 0 {
		f.fail("one of " + strings.Join(names, ", "))
	}
	return max(i, 0)
}

func (f field) hex() []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(f.word(), "0x"), " ", ""))
	if err != nil {
		f.fail("bytes in hexadecimal")
	}
	return data
}

// list returns an array's elements. A lone value is a list of one.
func (f field) list() []field {
	if !f.present() {
		return nil
	}
	if f.raw[0] != '[' {
		return []field{f}
	}
	parts := splitTopLevel(make([][]byte, 0, 16), f.raw)
	list := make([]field, len(parts))
	for i, raw := range parts {
		list[i] = field{name: f.name, raw: raw, err: f.err}
	}
	return list
}

func (f field) object() *object {
	if f.raw[0] != '{' {
		f.fail("an object")
		return &object{err: f.err}
	}
	o := &object{fields: make([]field, 0, 5), asked: make([]string, 0, 12)} // room for a status
	o.parse(f.raw, f.err)
	return o
}

// decode reads a value that only programs write, strictly.
func (f field) decode(into any) {
	if !f.present() {
		return
	}
	d := json.NewDecoder(bytes.NewReader(f.raw))
	d.DisallowUnknownFields()
	if err := d.Decode(into); err != nil && *f.err == nil {
		*f.err = fmt.Errorf("%q: %s", f.name, strings.TrimPrefix(err.Error(), "json: "))
	}
}

func each[T any](f field, read func(field) T) []T {
	items := f.list()
	values := slices.Grow([]T(nil), len(items))
	for _, item := range items {
		values = append(values, read(item))
	}
	return values
}
