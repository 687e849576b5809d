package core

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// PaceCollector has garbage collected sooner in a large heap, which would otherwise grow to twice what it holds.
func PaceCollector() {
	if os.Getenv("GOGC") == "" {
		pace(struct{}{})
	}
}

func pace(struct{}) {
	const leastSpare, mostSpare, leastPercent, mostPercent = 32 << 20, 128 << 20, 30, 200
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	held := live[0].Value.Uint64() + 1
	spare := min(max(held, leastSpare), mostSpare)
	debug.SetGCPercent(int(min(max(100*spare/held, leastPercent), mostPercent)))
	runtime.AddCleanup(new(*byte), pace, struct{}{}) // which runs after the next collection
}
