package traces_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rndv-project/rndv/traces"
)

const (
	header = `{"format": "rndv-trace", "version": 1, "ranks": 2}` + "\n"
	clean  = header + `{"rank": 0, "call": "isend", "peer": 1, "tag": 7, "count": 1000, "type": "int", "request": 1}
{"rank": 0, "call": "wait", "request": 1}
{"rank": 1, "call": "recv", "peer": "any", "tag": "any", "count": 1000, "type": "int"}
`
)

func textOf(t testing.TB, trace *traces.Trace) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := trace.WriteText(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func samples(t testing.TB) []string {
	examples, _ := filepath.Glob("examples/*.rndv")
	scenarios, _ := filepath.Glob("examples/*.jsonl")
	tests, err := filepath.Glob("testdata/v*")
	if err != nil || len(tests) == 0 {
		t.Fatal("no samples", err)
	}
	return append(append(examples, scenarios...), tests...)
}

func TestConversionLosesNothing(t *testing.T) {
	for _, path := range samples(t) {
		first := parse(t, read(t, path))
		var again bytes.Buffer
		if err := parse(t, textOf(t, first)).WriteBinary(&again); err != nil {
			t.Fatal(err)
		}
		second := parse(t, again.Bytes())
		if diff := cmp.Diff([]any{first.Header, first.Sites, first.Frames, first.Objects, eventsOf(t, first)}, []any{second.Header, second.Sites, second.Frames, second.Objects, eventsOf(t, second)}); diff != "" {
			t.Errorf("%s:\n%.2000s", path, diff)
		}
		if !bytes.Equal(textOf(t, first), textOf(t, second)) {
			t.Errorf("%s: the text differs", path)
		}
	}
}

func TestSchemaAgreesWithReaderAndWriter(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("schema.json")
	if err != nil {
		t.Fatal(err)
	}
	validate := func(line string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(line))
		if err != nil {
			return err
		}
		return schema.Validate(value)
	}
	text := clean + string(read(t, "testdata/v1.jsonl"))
	for _, path := range samples(t) {
		written := textOf(t, parse(t, read(t, path)))
		text += string(written[:bytes.LastIndexByte(written[:min(len(written), 30000)], '\n')+1])
	}
	for line := range strings.Lines(text) {
		if err := validate(line); err != nil {
			t.Fatalf("%s%v", line, err)
		}
	}
	for _, line := range []string{
		`{"rank": 0, "call": "send"}`, `{"rank": 0, "call": "isend", "peer": 1}`, `{"rank": -1, "call": "barrier"}`,
		`{"rank": 0, "call": "sned", "peer": 1}`, `{"rank": 0, "call": "send", "peer": 1, "cuont": 1}`, `{"rank": 0, "call": "send", "peer": 1.5}`,
	} {
		if _, err := traces.Parse([]byte(header + line + "\n")); err == nil || validate(line) == nil {
			t.Errorf("%s: the reader says %v, and the schema %v", line, err, validate(line))
		}
	}
	for call := traces.Call(0); call.String() != "unknown"; call++ {
		if !bytes.Contains(read(t, "schema.json"), []byte(`"`+call.String()+`"`)) {
			t.Errorf("the schema lacks %s", call)
		}
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	var zipped, pretty bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	_, _ = zip.Write([]byte(clean))
	_ = zip.Close()
	_ = json.Indent(&pretty, []byte("["+strings.ReplaceAll(strings.TrimSpace(clean), "\n", ",")+"]"), "", "\t")
	want := eventsOf(t, parse(t, []byte(clean)))
	for name, text := range map[string]string{
		"BOM":           "\ufeff" + clean,
		"CRLF":          strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":            strings.ReplaceAll(clean, "\n", " # one\r"),
		"UTF-16LE":      inUTF16(binary.LittleEndian, "\ufeff"+clean),
		"UTF-16BE":      inUTF16(binary.BigEndian, clean),
		"comments":      "# a {note}\n\n" + strings.ReplaceAll(clean, "\n", " // why \"so\n\n"),
		"no last break": strings.TrimSpace(clean),
		"upper case":    strings.ToUpper(clean),
		"quoted":        strings.NewReplacer("1000", `"1000"`, ": 7", `: " 7"`).Replace(clean),
		"exponent":      strings.ReplaceAll(clean, "1000", "1e3"),
		"MPI's names":   strings.NewReplacer("isend", "MPI_Isend", `"int"`, `"MPI_INT"`, `"peer": "any"`, `"source": "MPI_ANY_SOURCE"`, `"peer"`, `"comm": "MPI_COMM_WORLD", "dest"`).Replace(clean),
		"array":         pretty.String(),
		"gzip":          zipped.String(),
	} {
		trace, err := traces.Parse([]byte(text))
		if err != nil || trace.Damage != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, eventsOf(t, trace)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestErrorsNameThePlaceAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "empty",
		"\x7fELF":                                "not an rndv trace",
		`{"rank": 0, "call": "barrier"}`:         "line 1: a trace begins with a header",
		`{"format": "rndv-trace", "version": 3}`: "version 3",
		`{"format": "rndv-trace", "ranks": 2000000000}`:                                   "--max-ranks",
		header + "\n" + `{"rank": 2, "call": "barrier"}`:                                  `line 3: "rank" is 2, and must be from 0 to 1`,
		header + `{"rank": 0, "call": "isned"}`:                                           `did you mean "isend"`,
		header + `{"rank": 0, "call": "send", "pear": 1}`:                                 `no field "pear"; did you mean "peer"`,
		header + `{"rank": 0, "call": "send"}`:                                            `"peer" is missing`,
		header + `{"rank": 0, "call": "send", "peer": 1, "dest": 0}`:                      "repeats",
		header + `{"rank": 0, "call": "send", "peer": 1, "Peer": 0}`:                      "twice",
		header + `{"rank": 0, "call": "send", "peer": 1, "count": "1,000"}`:               "whole number",
		header + `{"rank": 0, "call": "barrier", "comm": "wrld"}`:                         `did you mean "world"`,
		header + `{"rank": 0, "call": "barrier"` + "\n" + `{"rank": 1}`:                   "line 2: the object has no closing brace",
		header + `{"rank": 0, "call": "barrier",}`:                                        `line 2: a comma stands before a closing bracket, after "rank": 0, "call": "barrier",`,
		header + "{\"rank\": 0,\n\"call\": barrier}":                                      "line 3: text must be in double quotes",
		header + `{"rank": 0 "call": "barrier"}`:                                          "line 2: a comma is missing",
		header + `{rank: 0}`:                                                              "line 2: a field's name must be in double quotes",
		header + `{"rank" 0}`:                                                             "line 2: a colon is missing",
		header + `{"rank": 0, "call": “send”}`:                                            "line 2: text must be in double quotes",
		header + `{"define": "comm", "name": "a", "ranks": [0, 0]}`:                       "member twice",
		header + `{"define": "comm", "name": "a", "ranks": "0-999999999"}`:                "within 0-1",
		header + `{"rank": 0, "call": "waitany", "requests": [1, 2], "status": {}}`:       `"index" is missing`,
		header + `{"rank": 0, "call": "cart_create", "newcomm": "grid"}`:                  "defined first",
		header + `{"rank": 0, "call": "compute", "time": "soon"}`:                         `"5us"`,
		header + `{"rank": 0, "call": "barrier", "comment": "` + strings.Repeat("x", 999): "--max-line",
	} {
		_, err := traces.Open(strings.NewReader(text), int64(len(text)), traces.Limits{LineBytes: 500})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "4096": 4096, "12KiB": 12288, "1M": 1 << 20, "16k": 16384, "1.5 GB": 3 << 29, "7B": 7,
		"": -1, "-1": -1, "1.5": -1, "1e9": -1, "K": -1, "1/2K": -1, "99999999T": -1,
	} {
		if got, err := traces.ParseSize(text); (err != nil) != (want < 0) || (err == nil && got != want) {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
}
