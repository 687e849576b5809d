package ref_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces"
)

// To try this ring without each of its ranks would take minutes.
func TestALongRingShrinksToOneStep(t *testing.T) {
	const ranks, steps = 5000, 2
	var text strings.Builder
	fmt.Fprintf(&text, `{"format": "rndv-trace", "ranks": %d}`+"\n", ranks+10)
	for rank := range ranks {
		text.WriteString(strings.Repeat(fmt.Sprintf(`{"rank": %d, "call": "recv", "peer": %d} {"rank": %[1]d, "call": "send", "peer": %[3]d}`+"\n",
			rank, (rank+ranks-1)%ranks, (rank+1)%ranks), steps))
	}
	trace, err := traces.Parse([]byte(text.String()))
	if err != nil {
		t.Fatal(err)
	}
	small, err := ref.Shrink(trace, ref.ShrinkRequest{}, io.Discard)
	if err != nil || small.Ranks != ranks || small.Calls != 2*ranks {
		t.Errorf("it leaves %+v, %v", small.ConvertResponse, err)
	}
}
