package datatype

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Limits of one expression.
const (
	maxLength  = 256 << 20
	maxNesting = 256
)

// ParseError says where an expression is wrong, and why.
type ParseError struct {
	Column int // in bytes, from 1
	Err    error
}

func (e *ParseError) Error() string { return fmt.Sprintf("column %d: %v", e.Column, e.Err) }

// Unwrap returns the cause.
func (e *ParseError) Unwrap() error { return e.Err }

// Parse reads a predefined name, or a constructor with MPI's arguments in MPI's
// order less the lengths of lists, such as "vector(3, 2, -4, double)". Definitions
// may come first: "row = contiguous(4, int); vector(2, 1, 3, row)". An error is a [*ParseError].
func Parse(expr string) (*Type, error) { return parse(expr, &Scope{}) }

// usage gives each constructor's arguments, for error messages.
var usage = map[string]string{
	"contiguous":     "count, type",
	"vector":         "count, blocklength, stride, type",
	"hvector":        "count, blocklength, stride, type",
	"indexed":        "[blocklengths], [displacements], type",
	"hindexed":       "[blocklengths], [displacements], type",
	"indexed_block":  "blocklength, [displacements], type",
	"hindexed_block": "blocklength, [displacements], type",
	"struct":         "[blocklengths], [displacements], [types]",
	"subarray":       "[sizes], [subsizes], [starts], order, type",
	"darray":         "size, rank, [gsizes], [distributions], [dargs], [psizes], order, type",
	"resized":        "type, lb, extent",
	"dup":            "type",
	opaqueName:       "size",
}

var (
	orderWords        = []string{"c", "fortran"}
	distributionWords = []string{"block", "cyclic", "none"}
)

// parser is a recursive descent that keeps its first error and then reads only zeros.
type parser struct {
	text    string
	at      int
	scope   *Scope
	locals  Scope
	nesting int
	inside  string // the constructor whose arguments are being read
	fresh   bool   // at the first of a list of arguments
	err     error
}

func parse(expr string, scope *Scope) (*Type, error) {
	if len(expr) > maxLength {
		return nil, &ParseError{maxLength + 1, fmt.Errorf("the expression is longer than %d MiB", maxLength>>20)}
	}
	p := parser{text: expr, scope: scope}
	for p.err == nil {
		name, start := p.word()
		if !isName(name) || !p.accept('=') {
			p.at = start
			break
		}
		p.locals.set(name, p.expression())
		p.expect(';')
	}
	t := p.expression()
	p.skipSpace()
	if p.at < len(p.text) {
		p.unexpected(p.at, "the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return t, nil
}

func (p *parser) expression() *Type {
	word, start := p.word()
	if !isName(word) {
		p.unexpected(start, "a type")
	}
	if p.err != nil {
		return nil
	}
	if !p.accept('(') {
		return p.named(word, start)
	}
	p.nesting++
	if p.nesting > maxNesting {
		p.fail(start, fmt.Errorf("constructors are nested more than %d deep", maxNesting))
		return nil
	}
	outer := p.inside
	p.inside, p.fresh = constructorName(word), true
	build := p.arguments(word, start)
	p.expect(')')
	p.inside, p.fresh = outer, false
	p.nesting--
	if p.err != nil {
		return nil
	}
	t, err := build()
	if err != nil {
		p.fail(start, err)
	}
	return t
}

// arguments reads a constructor's arguments, and returns the call to make if all is well.
func (p *parser) arguments(word string, start int) func() (*Type, error) {
	number := func() int64 { return argument(p, p.number) }
	numbers := func() []int64 { return listArgument(p, p.number) }
	old := func() *Type { return argument(p, p.expression) }
	switch name := p.inside; name {
	case "contiguous":
		count, t := number(), old()
		return func() (*Type, error) { return Contiguous(count, t) }
	case "vector", "hvector":
		count, length, stride, t := number(), number(), number(), old()
		return func() (*Type, error) { return vector(name, count, length, stride, unitOf(name), t) }
	case "indexed", "hindexed":
		lengths, displacements, t := numbers(), numbers(), old()
		return func() (*Type, error) { return indexed(name, lengths, displacements, unitOf(name), t) }
	case "indexed_block", "hindexed_block":
		length, displacements, t := number(), numbers(), old()
		return func() (*Type, error) { return indexedBlock(name, length, displacements, unitOf(name), t) }
	case "struct":
		lengths, displacements, types := numbers(), numbers(), listArgument(p, p.expression)
		return func() (*Type, error) { return Struct(lengths, displacements, types) }
	case "subarray":
		sizes, subsizes, starts, order, t := numbers(), numbers(), numbers(), argument(p, p.order), old()
		return func() (*Type, error) { return Subarray(sizes, subsizes, starts, order, t) }
	case "darray":
		size, rank, gsizes := number(), number(), numbers()
		distributions, args, psizes := listArgument(p, p.distribution), listArgument(p, p.distributionArg), numbers()
		order, t := argument(p, p.order), old()
		return func() (*Type, error) { return Darray(size, rank, gsizes, distributions, args, psizes, order, t) }
	case "resized":
		t, lb, extent := old(), number(), number()
		return func() (*Type, error) { return Resized(t, lb, extent) }
	case "dup":
		t := old()
		return func() (*Type, error) { return Dup(t) }
	default:
		if !isBasic(name) {
			p.fail(start, fmt.Errorf("unknown constructor %.40q%s", word, suggest(name, slices.Sorted(maps.Keys(usage)))))
		}
		if t := predefined[name]; t != nil {
			name = t.name // of a synonym
		}
		size := number()
		return func() (*Type, error) { return sizedBasic(name, size) }
	}
}

func unitOf(constructor string) unit {
	if constructor[0] == 'h' {
		return inBytes
	}
	return inExtents
}

// constructorName reads MPI_Type_create_hvector as hvector.
func constructorName(word string) string {
	return strings.TrimPrefix(strings.TrimPrefix(canonical(word), "type_"), "create_")
}

func (p *parser) named(word string, start int) *Type {
	if t := p.locals.types[word]; t != nil {
		return t
	}
	if t := p.scope.Lookup(word); t != nil {
		return t
	}
	if name := constructorName(word); usage[name] != "" {
		p.fail(start, fmt.Errorf("%s needs arguments: %[1]s(%s)", name, usage[name]))
	} else {
		p.fail(start, fmt.Errorf("unknown type %.40q%s", word, suggest(canonical(word), Names())))
	}
	return nil
}

func argument[T any](p *parser, read func() T) T {
	if !p.fresh {
		p.expect(',')
	}
	p.fresh = false
	return read()
}

func listArgument[T any](p *parser, read func() T) []T {
	return argument(p, func() (items []T) {
		p.expect('[')
		if p.accept(']') {
			return nil
		}
		for more := true; more && p.err == nil; more = p.accept(',') {
			items = append(items, read())
		}
		p.expect(']')
		return items
	})
}

// number reads a decimal number, or a hexadecimal one, as addresses are often written.
func (p *parser) number() int64 {
	word, start := p.word()
	radix := 10
	if strings.HasPrefix(strings.TrimPrefix(word, "-"), "0x") {
		radix = 0
	}
	n, err := strconv.ParseInt(word, radix, 64)
	if errors.Is(err, strconv.ErrRange) {
		p.fail(start, fmt.Errorf("%.40s does not fit in 64 bits", word))
	} else if err != nil {
		p.unexpected(start, "a number")
	}
	return n
}

func (p *parser) order() Order { return Order(p.keyword("order_", orderWords)) }

func (p *parser) distribution() Distribution {
	return Distribution(p.keyword("distribute_", distributionWords))
}

func (p *parser) distributionArg() int64 {
	word, start := p.word()
	if name := canonical(word); name == "default" || name == "distribute_dflt_darg" {
		return DefaultArg
	}
	p.at = start
	return p.number()
}

func (p *parser) keyword(prefix string, words []string) int {
	word, start := p.word()
	i := slices.Index(words, strings.TrimPrefix(canonical(word), prefix))
	if i < 0 {
		p.unexpected(start, strings.Join(words, " or "))
	}
	return i
}

// word reads a name or a number, and returns where it starts.
func (p *parser) word() (string, int) {
	p.skipSpace()
	start := p.at
	p.accept('-')
	for p.at < len(p.text) && isWordByte(p.text[p.at]) {
		p.at++
	}
	return p.text[start:p.at], start
}

func (p *parser) skipSpace() {
	for p.at < len(p.text) && strings.IndexByte(" \t\r\n", p.text[p.at]) >= 0 {
		p.at++
	}
}

func (p *parser) accept(c byte) bool {
	p.skipSpace()
	if p.at < len(p.text) && p.text[p.at] == c {
		p.at++
		return true
	}
	return false
}

func (p *parser) expect(c byte) {
	if !p.accept(c) {
		p.unexpected(p.at, strconv.Quote(string(c)))
	}
}

func (p *parser) unexpected(at int, wanted string) {
	if p.err != nil {
		return
	}
	found := "the end"
	p.at = at
	if at < len(p.text) {
		word, _ := p.word()
		if word == "" {
			_, width := utf8.DecodeRuneInString(p.text[at:])
			word = p.text[at : at+width]
		}
		found = fmt.Sprintf("%.40q", word)
	}
	var form string
	if args := usage[p.inside]; args != "" {
		form = fmt.Sprintf("; the form is %s(%s)", p.inside, args)
	}
	p.fail(at, fmt.Errorf("expected %s, found %s%s", wanted, found, form))
}

func (p *parser) fail(at int, err error) {
	if p.err == nil {
		p.err = &ParseError{at + 1, err}
	}
}

func isWordByte(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// isName allows a leading digit, as in 2int.
func isName(word string) bool {
	digits := true
	for i := range len(word) {
		if !isWordByte(word[i]) {
			return false
		}
		digits = digits && word[i] <= '9'
	}
	return !digits
}

// suggest offers the name nearest to a word, if one is near.
func suggest(word string, names []string) string {
	if len(word) > 40 {
		return ""
	}
	best, least := "", len(word)/3+2
	for _, name := range names {
		if distance := editDistance(word, name); distance < least {
			best, least = name, distance
		}
	}
	if best == "" || least >= len(word) {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
