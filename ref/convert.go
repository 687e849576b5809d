package ref

import (
	"fmt"
	"io"

	"github.com/rndv-project/rndv/internal/calls/typetable"
	"github.com/rndv-project/rndv/traces"
)

// ConvertRequest asks for a trace in another encoding.
type ConvertRequest struct {
	Format string `json:"format"` // "rndv" or "jsonl"
}

// ConvertResponse says what was written.
type ConvertResponse struct {
	Ranks  int            `json:"ranks"`
	Calls  int64          `json:"calls"`
	Damage *traces.Damage `json:"damage,omitempty"`
}

// Convert writes a trace to out.
func Convert(t *traces.Trace, request ConvertRequest, out io.Writer) (*ConvertResponse, error) {
	// A bad type is refused now, while its line number is still known.
	_, err := typetable.Plain(t.Types)
	switch {
	case err != nil:
	case request.Format == "rndv":
		err = t.WriteBinary(out)
	case request.Format == "jsonl":
		err = t.WriteText(out)
	default:
		err = fmt.Errorf("the format is %q, not rndv or jsonl", request.Format)
	}
	if err != nil {
		return nil, err
	}
	response := &ConvertResponse{Ranks: t.Ranks, Damage: t.Damage}
	for rank := range traces.WorldRank(t.Ranks) {
		response.Calls += t.Len(rank)
	}
	return response, nil
}
