package proptest_test

import (
	"context"
	"fmt"

	"github.com/rndv-project/rndv/proptest"
)

func ExampleRun() {
	report, err := proptest.Run(context.Background(), proptest.Mutant("waitany-truncation"), proptest.Options{Seed: 1, First: true})
	if err != nil {
		panic(err)
	}
	fmt.Println(report.Failures[0].ID)
	// Output: status.truncation-unreported.truncation+waitany
}
