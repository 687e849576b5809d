package llc_test

import (
	"github.com/rndv-project/rndv/internal/testkit/onemessage"
	"github.com/rndv-project/rndv/ref/llc"
)

func Example() {
	job := onemessage.NewJob()
	config := llc.Config{EagerLimit: 16 << 10, BufferSize: 16 << 10, SRQFill: 256, SRQLow: 30, CQSize: 1024}
	onemessage.Send(job, llc.New(job, config), 1<<20)
	// Output:
	// 0 → 1 RTS 0
	// 1 → 0 RDMA_READ 1048576
	// 1 → 0 FIN 0
	// the receive is complete
	// the send is complete
}
