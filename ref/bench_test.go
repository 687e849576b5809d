package ref_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/workload"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// onHalos times an operation, the opening of its trace included.
func onHalos(b *testing.B, operation func(*traces.Trace) (*check.Report, error)) {
	for _, halo := range []workload.Halo{{Side: 2, Steps: 16000}, {Side: 8, Steps: 1000}, {Side: 32, Steps: 60, Allreduce: true}} {
		b.Run(fmt.Sprintf("ranks=%d", halo.Ranks()), func(b *testing.B) {
			var file bytes.Buffer
			if err := halo.Write(&file); err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			var calls, messages int64
			for b.Loop() {
				trace, err := traces.Parse(file.Bytes())
				if err != nil {
					b.Fatal(err)
				}
				report, err := operation(trace)
				if err != nil || report.Verdict != check.Clean {
					b.Fatal(report, err)
				}
				calls, messages = calls+report.Calls, messages+report.Messages
			}
			b.ReportMetric(float64(calls)/b.Elapsed().Seconds(), "calls/s")
			b.ReportMetric(float64(messages)/b.Elapsed().Seconds(), "messages/s")
		})
	}
}

func BenchmarkCheck(b *testing.B) {
	onHalos(b, func(t *traces.Trace) (*check.Report, error) {
		r, err := ref.Check(t, ref.CheckRequest{})
		if err != nil {
			return nil, err
		}
		return &r.Report, nil
	})
}

func BenchmarkRun(b *testing.B) {
	onHalos(b, func(t *traces.Trace) (*check.Report, error) {
		r, err := ref.Run(t, ref.RunRequest{}, ref.RunOutputs{})
		if err != nil {
			return nil, err
		}
		return &check.Report{Verdict: r.Verdict, Calls: r.Calls, Messages: r.Messages}, nil
	})
}
