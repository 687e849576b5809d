package portals_test

import (
	"github.com/rndv-project/rndv/internal/testkit/onemessage"
	"github.com/rndv-project/rndv/ref/portals"
	"github.com/rndv-project/rndv/ref/transport"
)

func Example() {
	job := onemessage.NewJob()
	config := portals.DefaultConfig()
	config.LongProtocol = transport.LongRndv
	onemessage.Send(job, portals.New(job, config), 1<<20)
	// Output:
	// 0 → 1 PUT 2048
	// 1 → 0 GET 1046528
	// the send is complete
	// the receive is complete
}
