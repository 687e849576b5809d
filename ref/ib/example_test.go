package ib_test

import (
	"github.com/rndv-project/rndv/internal/testkit/onemessage"
	"github.com/rndv-project/rndv/ref/ib"
)

func Example() {
	job := onemessage.NewJob()
	config := ib.DefaultConfig()
	onemessage.Send(job, ib.New(job, config), 1<<20)
	// Output:
	// 0 → 1 RTS 0
	// 1 → 0 CTS 0
	// 0 → 1 RDMA_WRITE 1048576
	// 0 → 1 FIN 0
	// the receive is complete
	// the send is complete
}
