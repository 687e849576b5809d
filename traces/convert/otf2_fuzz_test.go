package convert

import (
	"strings"
	"testing"

	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces"
)

const (
	otf2Definitions = `CLOCK_PROPERTIES Ticks per Seconds: 1000, Global Offset: 5
LOCATION 0 Group: "a" <0>
LOCATION 1 Group: "b" <1>
LOCATION 2 Group: "b" <1>
GROUP 0 Type: COMM_LOCATIONS, Paradigm: MPI, Flags: NONE, 2 Members: "t" <0>, "t" <1>
GROUP 1 Type: COMM_GROUP, Paradigm: MPI, Flags: NONE, 2 Members: "t" <1>, "t" <0>
GROUP 2 Type: COMM_SELF, Paradigm: MPI
COMM 0 Name: "back" <0>, Group: "" <1>
COMM 1 Name: "self" <1>, Group: "" <2>
`
	otf2Events = `ENTER 0 6 Region: "MPI_Isend" <0>
MPI_ISEND 0 6 Receiver: 0, Communicator: "back" <0>, Tag: 3, Length: 8, Request: 4
LEAVE 0 7
ENTER 1 6 Region: "MPI_Irecv" <1>
MPI_IRECV_REQUEST 1 6 Request: 9
LEAVE 1 7
ENTER 0 8 Region: "MPI_Wait" <2>
MPI_ISEND_COMPLETE 0 8 Request: 4
LEAVE 0 9
ENTER 2 8 Region: "MPI_Waitall" <3>
MPI_IRECV 2 9 Sender: 1, Communicator: "back" <0>, Tag: 3, Length: 8, Request: 9
LEAVE 2 9
ENTER 0 10 Region: "MPI_Gather" <4>
MPI_COLLECTIVE_END 0 11 Communicator: "self" <1>, Root: 0, Sent: 4, Received: 4
LEAVE 0 11
`
)

func FuzzOTF2Listing(f *testing.F) {
	f.Add(otf2Definitions, otf2Events)
	f.Fuzz(func(t *testing.T, definitions, events string) {
		isSample := definitions == otf2Definitions && events == otf2Events
		data, err := readOTF2(func(wantsDefinitions bool, visit func(otf2Record)) error {
			return scanOTF2(strings.NewReader(map[bool]string{true: definitions, false: events}[wantsDefinitions]), visit)
		}, traces.Limits{})
		if err != nil && !isSample {
			return
		}
		trace, err := traces.Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		if report, err := ref.Check(trace, ref.CheckRequest{}); err != nil || isSample && report.Messages != 1 {
			t.Fatalf("%+v, %v", report, err)
		}
	})
}
