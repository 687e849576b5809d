// Package mutant holds the defective variants of the reference: the faults of
// the production code that it is modeled on, and bugs that real libraries shipped.
package mutant

import (
	"strings"

	"github.com/rndv-project/rndv/internal/seam/at"

	"github.com/rndv-project/rndv/internal/seam"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// Variant is one defect.
type Variant struct {
	ID      string
	Profile string // that has the defect: a profile of the simulator, "armci", or "" for all
	Defect  string
	Hooks   *seam.Hooks
}

func succeed(r *transport.Request, _ *at.None) { r.Status.Error = transport.OK }

// All returns every variant.
func All() []Variant {
	const portalsFirstPart = 2048
	return []Variant{
		{"ib-no-truncation", "ib", "A rendezvous does not check the message's size against the buffer",
			at.RendezvousMatched.With(ignoreRoom)},
		{"ib-rget-missing", "ib", "The process exits when the protocol is RGET",
			at.Reading.With(func(*transport.Request, *at.None) { panic("RGET is not implemented") })},
		{"ib-cts-rget", "ib", "A CTS says RGET, since its cookie is written before the fall back to RPUT",
			&seam.Hooks{Replace: staleCookie}},
		{"ib-error-swallowed", "ib", "The end of a rendezvous reports success, whatever went wrong",
			at.RendezvousEnds.With(succeed)},
		{"ib-first-fin", "ib", "An RPUT receive completes on the first rail's FIN",
			seam.Replacing(seam.FinsAwaited, func(int64, int64) int64 { return 1 })},
		{"ptl-get-underflow", "portals4", "The first part's size is subtracted from a smaller buffer's, unsigned",
			seam.Replacing(seam.GetLength, func(right, excess int64) int64 {
				return int64(uint32(right - excess))
			})},
		{"ptl-count-assumed", "portals4", "A long message's count includes the eager limit, and not what the first part brought",
			seam.Replacing(seam.BytesLanded, func(_, fetched int64) int64 {
				return portalsFirstPart + fetched
			})},
		{"ptl-error-unset", "portals4", "A failed event is reported with an error code that was never set",
			at.EventFailed.With(succeed)},
		{"llc-mprobe-drains", "llc", "A matched probe receives the data, so a synchronous send completes before its receive",
			at.Claimed.With(drain)},
		{"armci-long-scale", "armci", "A vector accumulate of long leaves out the scale",
			at.Accumulating.With(func(a *traces.Access, _ *at.None) {
				if a.Vector && a.Element == traces.Long {
					a.Scale = []byte{1, 0, 0, 0, 0, 0, 0, 0}
				}
			})},
		{"armci-early-flag", "armci", "The notify flag is set with the first chunk",
			seam.Replacing(seam.FlagDelay, func(_, before int64) int64 { return before })},
		{"resized-as-run", "", "A contiguous type resized to less than its size is sent as one run (Open MPI 6899)",
			onSend(resizedAsRun)},
		{"subarray-start", "", "A subarray is packed from offset 0 (Open MPI 380)",
			onSend(subarrayStart)},
		{"indexed-regular", "", "An indexed type that starts and ends on a stride is packed as a vector (MPICH 5391)",
			onSend(indexedAsVector)},
		{"unpack-resume", "", "Unpacking resumes at the wrong place when a fragment ends with a block (Open MPI 8473)",
			seam.Resuming.With(resumeEarly)},
		{"eager-truncation", "", "Truncation of a short message goes unreported (Open MPI 3260, 1443)",
			at.Completing.With(func(r *transport.Request, _ *at.None) {
				if r.Status.Error == transport.Truncated && r.Status.Size <= 64 {
					r.Status.Error = transport.OK
				}
			})},
		{"overtaking-issend", "", "A synchronous send never completes where overtaking is allowed (Open MPI 6559)",
			at.SendingOn.With(func(r *transport.Request, comm *traces.Comm) {
				if r.Mode == transport.Synchronous && comm.Overtaking {
					r.Owner = deaf{r.Owner}
				}
			})},
		{"huge-hang", "", "A message of over 6 MB never completes (Open MPI 6258)",
			at.Sending.With(func(r *transport.Request, _ *datatype.Type) {
				if r.Buffer.Size > 6e6 {
					r.Owner = deaf{r.Owner}
				}
			})},
		{"waitany-status", "", "A wait-any leaves source and tag unset (MPICH 1876)",
			onWaitany(func(r *traces.Result) { r.Source, r.Tag = 0, 0 })},
		{"waitany-truncation", "", "A wait-any loses the truncation error (MPICH 89)",
			onWaitany(func(r *traces.Result) { r.Error = traces.Success })},
	}
}

func ignoreRoom(r *transport.Request, _ *at.None) {
	if r.Status.Error == transport.Truncated && r.Buffer.Contiguous() {
		r.Status.Error, r.Buffer.Size = transport.OK, r.Status.Size
	}
}

func staleCookie(point seam.Point, right, announced int64) int64 {
	const rput, rget = int64(transport.RPUT), int64(transport.RGET)
	switch {
	case point == seam.CTSWritten && right == rput:
		return announced
	case point == seam.CTSRead && right == rget:
		panic("a CTS asks the sender for RGET")
	}
	return right
}

func onWaitany(defect func(*traces.Result)) *seam.Hooks {
	return at.Reporting.With(func(r *traces.Result, e *traces.Event) {
		if e.Call == traces.Waitany && r.HasStatus {
			defect(r)
		}
	})
}

// deaf is an owner that never hears of completion.
type deaf struct{ transport.Owner }

func (deaf) Completed() {}
func (deaf) Released()  {}

func onSend(defect func(*transport.Buffer, *datatype.Type)) *seam.Hooks {
	return at.Sending.With(func(r *transport.Request, t *datatype.Type) {
		if t != nil && !r.Buffer.Contiguous() {
			defect(&r.Buffer, t)
		}
	})
}

func resizedAsRun(b *transport.Buffer, t *datatype.Type) {
	if start, isRun := t.Run(1); isRun && t.Extent() < t.Size() {
		b.Addr, b.Layout = b.Addr.Plus(start), nil
	}
}

func subarrayStart(b *transport.Buffer, t *datatype.Type) {
	if strings.HasPrefix(t.String(), "subarray") {
		b.Addr = b.Addr.Plus(-t.TrueLB())
	}
}

func indexedAsVector(b *transport.Buffer, t *datatype.Type) {
	var item datatype.Cursor
	if name, _, _ := strings.Cut(t.String(), "("); !strings.Contains(name, "indexed") || item.Reset(t, 1) != nil {
		return
	}
	blocks := item.Next(make([]datatype.Segment, 64), t.Size())
	n := int64(len(blocks))
	if n < 3 || n*blocks[0].Length != t.Size() {
		return
	}
	// The errors cannot happen: the vector is no larger than the type that it replaces.
	vector, _ := datatype.HVector(n, blocks[0].Length, (blocks[n-1].Offset-blocks[0].Offset)/(n-1), datatype.Predefined("byte"))
	vector, _ = datatype.Resized(vector, 0, t.Extent())
	b.Addr, b.Layout = b.Addr.Plus(blocks[0].Offset), new(datatype.Cursor)
	_ = b.Layout.Reset(vector, b.Size/t.Size())
}

func resumeEarly(cursor *datatype.Cursor, entries *[]datatype.Segment) {
	if len(*entries) == 0 && cursor.Position() > 0 {
		_ = cursor.SeekTo(cursor.Position() - 1) // it is within the message
	}
}
