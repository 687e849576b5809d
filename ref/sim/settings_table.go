package sim

import (
	"fmt"
	"math"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/armci"
	"github.com/rndv-project/rndv/ref/ib"
	"github.com/rndv-project/rndv/ref/llc"
	"github.com/rndv-project/rndv/ref/portals"
	"github.com/rndv-project/rndv/ref/transport"
)

type settings struct {
	fabric       hwmodel.Config
	ib           ib.Config
	portals      portals.Config
	armci        armci.Config
	iovLimit     int
	skew         hwmodel.Time
	r3Limit      int64
	recordedGaps bool

	algorithms       algorithms
	filesSynchronize bool
	recordedLocal    bool
	firstPart        int64
}

func defaultSettings() *settings {
	return &settings{
		fabric: hwmodel.DefaultConfig(), ib: ib.DefaultConfig(), portals: portals.DefaultConfig(),
		armci: armci.DefaultConfig(), iovLimit: 16, skew: hwmodel.Microsecond, r3Limit: 16 << 30,
		algorithms: defaultAlgorithms(), filesSynchronize: true,
	}
}

// llc runs over the same adapter as ib, so the two share their settings.
func (s *settings) llc() llc.Config {
	c := &s.ib
	return llc.Config{
		EagerLimit: c.EagerLimit, BufferSize: c.BufferSize, SRQFill: c.SRQFill, SRQLow: c.SRQLow,
		CQSize: c.CQSize, RNRRetry: c.RNRRetry, ConnectTime: c.ConnectTime, CacheEntries: c.CacheEntries, PinLimit: c.PinLimit,
	}
}

func (s *settings) knobs() []knob {
	const (
		all, onVerbs, onIB, onPortals = "ib portals4 llc", "ib llc", "ib", "portals4"

		anySize, bufferSize, many = 1 << 48, 4 << 30, math.MaxInt32
	)
	f, c, p := &s.fabric, &s.ib, &s.portals
	return []knob{
		{"eager_limit", "MV2_IBA_EAGER_THRESHOLD mtl_portals4_short_limit", all, size(&c.EagerLimit, 0, bufferSize),
			"The longest message that is sent before its receive is known to be posted.", "16KiB; 2KiB on portals4"},
		{"smp_eager_limit", "MV2_SMP_EAGERSIZE", onIB, size(&c.SMPEagerLimit, 0, bufferSize), "The same within a node.", ""},
		{"protocol", "MV2_RNDV_PROTOCOL", onIB, choice(&c.Protocol, transport.RPUT, "rput|rget|r3"), "The rendezvous protocol.", ""},
		{"r3_threshold", "MV2_R3_THRESHOLD MV2_INTER_NODE_R3_THRESHOLD", onIB, size(&c.R3Threshold, 0, anySize),
			"A rendezvous up to this size uses R3. Without a registration cache the default is 32KiB.", ""},
		{"smp_r3_threshold", "MV2_INTRA_NODE_R3_THRESHOLD", onIB, size(&c.SMPR3Threshold, 0, anySize), "The same within a node.", ""},
		{"r3_window", "MV2_MAX_R3_PENDING_DATA", onIB, size(&c.R3Window, 1, 1<<30), "With srq, a sender stops at this many unacknowledged R3 bytes.", ""},
		{"r3_ack_mark", "", onIB, size(&c.R3AckMark, 1, 1<<30), "A receiver acknowledges after this many R3 bytes. It follows r3_window unless set.", ""},
		{"rget_limit", "", onIB, count(&c.RGETLimit, 0, many), "The most messages that a rank reads at once. Further ones revert to RPUT.", ""},
		{"rails", "MV2_NUM_HCAS", all, count(&f.Rails, 1, ib.MaxRails), "Adapters per node. ib uses them all; the others keep them as spares.", ""},
		{"striping_threshold", "MV2_STRIPING_THRESHOLD", onIB, size(&c.StripingThreshold, 0, anySize), "RDMA from this size on is split over the rails.", ""},
		{"ranks_per_node", "", all, count(&f.HostsPerNode, 1, many), "Consecutive ranks that share a node's memory and ports.", ""},
		{"fast_path_buffer", "MV2_RDMA_FAST_PATH_BUF_SIZE", onIB, size(&c.FastPathBuffer, 0, bufferSize), "The size of a slot in the fast-path ring.", ""},
		{"fast_path_slots", "MV2_NUM_RDMA_BUFFER", onIB, count(&c.FastPathSlots, 0, math.MaxUint8), "Slots in each connection's ring; 0 turns the fast path off.", ""},
		{"medium_buffer", "", onIB, size(&c.MediumBuffer, 0, bufferSize), "The fast path takes the smaller of this and fast_path_buffer.", ""},
		{"buffer_size", "MV2_VBUF_TOTAL_SIZE", onVerbs, size(&c.BufferSize, 64, bufferSize), "The payload of a receive buffer. Longer eager and R3 messages take several.", ""},
		{"srq", "MV2_USE_SRQ", onIB, onOff(&c.SRQ), "One shared receive queue per rail, in place of credits per connection.", ""},
		{"srq_size", "MV2_SRQ_SIZE", onVerbs, count(&c.SRQFill, 1, 1<<20), "Buffers in a full shared receive queue.", ""},
		{"srq_limit", "MV2_SRQ_LIMIT", onVerbs, count(&c.SRQLow, 1, 1<<20), "The queue is refilled when it holds fewer than this.", ""},
		{"credits", "MV2_PREPOST_DEPTH", onIB, count(&c.Credits, 1, math.MaxUint16), "Without srq, receive buffers for each connection.", ""},
		{"transport", "", onIB, choice(&c.Transport, ib.RC, "rc|ud|hybrid"), "Reliable connections, datagrams, or datagrams until a peer is busy.", ""},
		{"ud_mtu", "MV2_UD_MTU", onIB, size(&c.UDMTU, 256, 4096), "The size of a datagram. Its payload is 40 bytes less.", ""},
		{"ud_window", "MV2_UD_SENDWINDOW_SIZE", onIB, count(&c.UDWindow, 1, 1<<16), "The most unacknowledged datagrams to one peer.", ""},
		{"ud_timeout", "", onIB, span(&c.UDTimeout, 1000), "The wait before datagrams are sent again. It doubles each time.", ""},
		{"ud_retries", "MV2_UD_RETRY_COUNT", onIB, count(&c.UDRetries, 0, 1024), "Timeouts in a row after which a peer is lost.", ""},
		{"hybrid_threshold", "MV2_UD_NUM_MSG_LIMIT", onIB, count(&c.HybridThreshold, -1, many),
			"Messages to a peer before it gets a connection, or -1 for never, which MV2_UD_NUM_MSG_LIMIT calls 0. A rendezvous gets one at once.", ""},
		{"hybrid_max_rc", "MV2_HYBRID_MAX_RC_CONN", onIB, count(&c.HybridMaxRC, 0, many), "The most connections per rank under hybrid.", ""},
		{"reg_cache_entries", "MV2_NDREG_ENTRIES", onVerbs, count(&c.CacheEntries, 0, many), "Registrations kept after use; 0 turns the cache off.", ""},
		{"pin_limit", "", onVerbs, size(&c.PinLimit, 0, anySize), "The most memory that a rank may have registered for RDMA; 0 for no limit.", ""},
		{"long_protocol", "mtl_portals4_long_protocol", onPortals, choice(&p.LongProtocol, transport.LongEager, "eager|rndv"),
			"Whether a long message is put whole, or only its first_part.", ""},
		{"first_part", "mtl_portals4_eager_limit", onPortals, size(&s.firstPart, 0, bufferSize), "The most that rndv puts of a long message. It follows eager_limit unless set.", "2KiB"},
		{"overflow_blocks", "mtl_portals4_short_recv_num", onPortals, count(&p.OverflowBlocks, 1, 1<<12), "Blocks of space for unexpected messages.", ""},
		{"overflow_block_size", "mtl_portals4_short_recv_size", onPortals, size(&p.OverflowBlockSize, 1, bufferSize),
			"The size of each. Unless set, it grows to hold a message of eager_limit.", ""},
		{"send_slots", "", onPortals, count(&p.SendSlots, 1, many), "The most puts and gets that a rank has unanswered.", ""},
		{"armci_buffers", "", all, count(&s.armci.Buffers, 1, 1024), "Request buffers of each ARMCI client.", ""},
		{"armci_buffer_size", "", all, size(&s.armci.BufferSize, armci.MinBufferSize, 1<<26), "The size of each, descriptor included. A longer transfer goes in chunks.", ""},
		s.algorithms.bcast.knob("ring scatters down a binomial tree, and then passes the chunks round."),
		s.algorithms.reduce.knob("rabenseifner is a reduce-scatter by halving, and a gather."),
		s.algorithms.allreduce.knob("binomial is a reduce and a broadcast. ring and rabenseifner are a reduce-scatter and an allgather."),
		s.algorithms.allgather.knob("For MPI_Allgatherv too. recursive_doubling needs a power of two."),
		s.algorithms.alltoall.knob("bruck is only for blocks of one size."),
		{"files_synchronize", "", all, onOff(&s.filesSynchronize), "Whether a collective call on a file waits for every rank. Opening one always does.", ""},
		{"iov_limit", "", all, count(&s.iovLimit, 1, 1<<16), "Entries that a receive's IOV holds before it is reloaded.", ""},
		{"cq_size", "MV2_DEFAULT_MAX_CQ_SIZE", onVerbs, count(&c.CQSize, 1, many), "Entries in the completion queue. An overrun is fatal.", ""},
		{"retry_count", "MV2_DEFAULT_RETRY_COUNT", all, count(&f.RetryCount, 0, 7), "Retransmissions before a reliable link gives up.", ""},
		{"retry_timeout", "", all, span(&f.RetryTimeout, 1), "The wait before each.", ""},
		{"rnr_retry", "MV2_DEFAULT_RNR_RETRY", onVerbs, count(&c.RNRRetry, 0, verbs.RetryForever), "Retries when the receiver has no buffer; 7 means without end.", ""},
		{"mtu", "", all, size(&f.MTU, 256, 4096), "The most payload in one packet on the wire.", ""},
		{"latency", "", all, span(&f.Latency, 1), "From port to port.", ""},
		{"bandwidth", "", all, number(unitRate, &f.Bandwidth, 1, many), "Of one port, each way.", ""},
		{"smp_latency", "", all, span(&f.LocalLatency, 1), "Between two ranks of a node.", ""},
		{"transfer_time", "", all, curve(&f.Transfer), "How long a payload takes on a port, by size, in place of bandwidth.", ""},
		{"smp_transfer_time", "", all, curve(&f.LocalTransfer), "The same within a node, in place of a copy's time.", ""},
		{"copy_bandwidth", "", all, number(unitRate, &f.CopyBandwidth, 1, many), "Of a copy in memory, packing included.", ""},
		{"post_cost", "", all, span(&f.PostCost, 0), "Processor time to post one work request.", ""},
		{"poll_cost", "", all, span(&f.PollCost, 0), "Processor time to take one completion.", ""},
		{"register_cost", "", onVerbs, span(&f.RegisterCost, 0), "To register a buffer, whatever its size.", ""},
		{"pin_cost", "", onVerbs, number(unitTime, &f.PinCost, 0, int64(hwmodel.Millisecond)), "To pin each 4KiB page of it.", ""},
		{"connect_time", "", onVerbs, span(&c.ConnectTime, 0), "To set up a reliable connection, on its first use.", ""},
		{"skew", "", all, span(&s.skew, 0), "A seed other than 0 starts each rank at a time up to this.", ""},
		{"jitter", "", all, span(&f.Jitter, 0), "The seed adds up to this to each latency.", ""},
		{"recorded_gaps", "", all, onOff(&s.recordedGaps), "Spend a recording's time between calls as computation.", ""},
		{"recorded_local_calls", "", all, onOff(&s.recordedLocal), "Let the calls that the model does not carry, such as those of datatypes, take their recorded time.", ""},
		{"memory_limit", "", all, size(&f.MemoryLimit, 1<<20, anySize),
			"The most modeled memory. Once an eighth of it is in flight, further messages move as lengths only.", ""},
		{"r3_limit", "", all, size(&s.r3Limit, 0, anySize), "The longest message that the model will copy packet by packet, and the longest access to a window.", ""},
	}
}

// derive gives the settings that were not set the defaults that follow from the others.
func (s *settings) derive(given map[string]bool) {
	c, p := &s.ib, &s.portals
	if given["eager_limit"] {
		p.ShortLimit = c.EagerLimit
	}
	if given["first_part"] {
		p.FirstPart = &s.firstPart
	}
	if !given["overflow_block_size"] {
		p.OverflowBlockSize = max(p.OverflowBlockSize, 2*p.ShortLimit, 2*s.firstPart)
	}
	if !given["r3_threshold"] && c.CacheEntries == 0 {
		c.R3Threshold = 32 << 10
	}
	if !given["r3_ack_mark"] {
		c.R3AckMark = c.R3Window
	}
	if !given["srq_limit"] {
		c.SRQLow = min(c.SRQLow, c.SRQFill)
	}
	if !given["ud_mtu"] {
		c.UDMTU = min(c.UDMTU, s.fabric.MTU)
	}
}

// check refuses combinations that cannot work.
func (s *settings) check(given map[string]bool) error {
	c, p := &s.ib, &s.portals
	switch {
	case c.R3AckMark > c.R3Window:
		return fmt.Errorf("r3_ack_mark (%d) is over r3_window (%d), so the sender would stop before it is acknowledged", c.R3AckMark, c.R3Window)
	case c.SRQLow > c.SRQFill:
		return fmt.Errorf("srq_limit (%d) is over srq_size (%d)", c.SRQLow, c.SRQFill)
	case c.UDMTU > s.fabric.MTU:
		return fmt.Errorf("ud_mtu (%d) is over mtu (%d), and a datagram is one packet", c.UDMTU, s.fabric.MTU)
	case s.fabric.MTU&(s.fabric.MTU-1) != 0:
		return fmt.Errorf("mtu is %d, and InfiniBand has only 256, 512, 1024, 2048 and 4096", s.fabric.MTU)
	case c.Transport == ib.UD && given["protocol"] && c.Protocol != transport.R3:
		return fmt.Errorf("protocol=%s needs RDMA, which transport=ud does not have; use protocol=r3 or transport=hybrid", c.Protocol)
	case p.OverflowBlockSize < s.firstPart:
		return fmt.Errorf("overflow_block_size (%d) cannot hold a first_part (%d)", p.OverflowBlockSize, s.firstPart)
	case p.OverflowBlockSize < p.ShortLimit:
		return fmt.Errorf("overflow_block_size (%d) cannot hold a message of eager_limit (%d)", p.OverflowBlockSize, p.ShortLimit)
	}
	return nil
}
