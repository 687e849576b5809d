package traces_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/traces"
)

func TestInputIsMeasuredBeforeItIsHeld(t *testing.T) {
	const head = `{"format": "rndv-trace", "version": 1, "ranks": 1000000}` + "\n"
	long := func(size int) []byte {
		return []byte(head + `{"rank": 0, "comment": "` + strings.Repeat("x", size) + `", "call": "barrier"}`)
	}
	compressed := func(size int) []byte {
		var file bytes.Buffer
		w, _ := gzip.NewWriterLevel(&file, gzip.BestSpeed)
		_, _ = w.Write([]byte(head + `{"rank": 0, "call": "barrier"}`))
		for range size >> 20 {
			_, _ = w.Write(bytes.Repeat([]byte(" "), 1<<20))
		}
		_ = w.Close()
		return file.Bytes()
	}
	groups := func(size int) []byte {
		text := head + `{"rank": 0, "call": "barrier"}`
		for i := range size / 4e6 {
			text += fmt.Sprintf("\n"+`{"define": "comm", "name": "c%d", "ranks": "%d-999999"}`, i, i)
		}
		return []byte(text)
	}
	const within, limit = 34 << 20, 400 << 20
	for name, file := range map[string]func(int) []byte{"gzip": compressed, "groups": groups, "line": long} {
		trace, err := traces.Parse(file(within + 4<<20))
		if err != nil || trace.Len(0) != 1 || len(trace.Comms[len(trace.Comms)-1].Group) == 1 {
			t.Errorf("%s within the limit: %v", name, err)
		}
		if name == "line" {
			continue // to scan one of the limit's length takes seconds
		}
		over := file(limit + 16<<20)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err = traces.ParseWithin(over, traces.Limits{Expanded: limit})
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), "--max-expanded") || spent > limit/3 {
			t.Errorf("%s over the limit: %d bytes spent, and then: %v", name, spent, err)
		}
	}
}
