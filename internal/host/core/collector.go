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
	const spareBytes, leastPercent, mostPercent = 32 << 20, 30, 200
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(100*spareBytes/(live[0].Value.Uint64()+1), leastPercent), mostPercent)))
	runtime.AddCleanup(new(*byte), pace, struct{}{}) // which runs after the next collection
}
