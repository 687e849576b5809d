package sim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/ref/sim"
)

func TestASettingsFileReadsAsPeopleSaveIt(t *testing.T) {
	set, err := sim.ReadSettings("\ufeff# site\r\n\r\n  Eager_Limit = 12 KiB  # tuned\r\nMV2_RNDV_PROTOCOL=RGET\rtransfer_time = 0:0, 4KiB:1us\n")
	equal(t, "it", fmt.Sprint(set, err), "[Eager_Limit=12KiB MV2_RNDV_PROTOCOL=RGET transfer_time=0:0,4KiB:1us] <nil>")
	for text, want := range map[string]string{
		"\nrails 2":                          "line 2: setting \"rails 2\": write KEY=VALUE",
		"rails=2\nMV2_NUM_HCAS=3":            "line 2: rails is set on line 1 too",
		"transfer_time=8:1,4:2":              "the sizes must rise",
		"transfer_time=8":                    "is not a point",
		"latency=1 000 ns\nsrq_size=1,000\n": "line 1",
	} {
		if _, err := sim.ReadSettings(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAMeasuredTimeRunsStraightBetweenItsPoints(t *testing.T) {
	for _, prefix := range []string{"", "ranks_per_node=2 smp_"} {
		took := func(curve string, size int64) int64 {
			return int64(play(t, 2, prefix+"transfer_time="+curve, oneMessage("send", size, size)).clean().Time)
		}
		for size, want := range map[int64]int64{500: 250, 1000: 500, 2000: 1500, 9000: 7500} {
			equal(t, fmt.Sprint(prefix, size), took("1000:500,3000:2500", size)-took("1:0", size), want)
		}
	}
}

func TestOpenMPIsTwoPortalsLimitsAreTwoSettings(t *testing.T) {
	const setup = "portals4 long_protocol=rndv mtl_portals4_eager_limit=5000"
	r := play(t, 2, setup, oneMessage("send", 9000, 9000)).clean()
	equal(t, "the first part", r.events("send", "PUT")[0].Bytes, 5000)
	equal(t, "over short_limit", play(t, 2, setup, oneMessage("send", 3000, 3000)).clean().Protocols["long-rndv"], 1)
}

func TestZeroMessagesMeansNeverToMVAPICH2(t *testing.T) {
	for setting, want := range map[string]string{"hybrid_threshold=0": "rput", "MV2_UD_NUM_MSG_LIMIT=0": "r3"} {
		equal(t, setting, play(t, 2, "transport=hybrid "+setting, oneMessage("send", 1<<16, 1<<16)).clean().Protocols[want], 1)
	}
}
