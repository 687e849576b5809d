package sim_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestALongStridedMessageIsVerifiedInLittleMemory(t *testing.T) {
	const size = 48 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	layout := fmt.Sprintf(`type: "vector(%d, 33, 66, int)"`, size/132)
	r := play(t, 2, "iov_limit=1024", "0 send peer: 1, "+layout+"\n1 recv peer: 0, "+layout).clean()
	runtime.ReadMemStats(&after)
	equal(t, "verified", r.Verified, 1)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 2*size {
		t.Errorf("%d bytes for a message of %d", spent, size)
	}
}

func TestAWideAlltoallvSendsOnlyWhatIsThere(t *testing.T) {
	const ranks = 70
	var script strings.Builder
	for rank := range ranks {
		counts := func(peer int) string {
			return "[" + strings.TrimSuffix(strings.Repeat("0,", peer)+"8,"+strings.Repeat("0,", ranks-peer-1), ",") + "]"
		}
		fmt.Fprintf(&script, "%d alltoallv counts: %s, recv_counts: %s\n", rank, counts((rank+40)%ranks), counts((rank+ranks-40)%ranks))
	}
	equal(t, "messages", len(play(t, ranks, "", script.String()).clean().events("send", "EAGER")), ranks)
}
