package rndv_test

import (
	"fmt"
	"io/fs"

	"github.com/rndv-project/rndv"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces"
)

func ExampleExamples() {
	data, err := fs.ReadFile(rndv.Examples(), "09-deadlock.jsonl")
	if err != nil {
		panic(err)
	}
	trace, err := traces.Parse(data)
	if err != nil {
		panic(err)
	}
	report, err := ref.Check(trace, ref.CheckRequest{})
	if err != nil {
		panic(err)
	}
	fmt.Println(report.Findings[0].Kind)
	// Output: unsafe-send
}
