package convert

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

// dumpiRecord is a call, and the order in which DUMPI stores its arguments.
// A name is that of the text form's field; "-" is an integer that is not
// needed, "*" a list of them, and "@" marks what only the root stores.
type dumpiRecord struct{ call, layout string }

const (
	dumpiSend      = "count type peer tag comm"
	dumpiReduction = "count type op comm"
	dumpiAll       = "send_count send_type recv_count recv_type comm"
)

// dumpiRecords has the calls that matter, by DUMPI's label. "?" skips the arguments.
var dumpiRecords = map[int64]dumpiRecord{
	0: {"send", dumpiSend}, 1: {"recv", dumpiSend + " status"}, 3: {"bsend", dumpiSend}, 4: {"ssend", dumpiSend}, 5: {"rsend", dumpiSend},
	8: {"isend", dumpiSend + " request"}, 9: {"ibsend", dumpiSend + " request"}, 10: {"issend", dumpiSend + " request"},
	11: {"irsend", dumpiSend + " request"}, 12: {"irecv", dumpiSend + " request"},
	13: {"wait", "request status"}, 14: {"test", "request flag status"}, 15: {"request_free", "request"},
	16: {"waitany", "- requests index status"}, 17: {"testany", "- requests index flag status"},
	18: {"waitall", "- requests status"}, 19: {"testall", "- requests flag status"},
	20: {"waitsome", "- requests - indexes status"}, 21: {"testsome", "- requests - indexes status"},
	22: {"iprobe", "peer tag comm flag status"}, 23: {"probe", "peer tag comm status"}, 24: {"cancel", "request"},
	26: {"send_init", dumpiSend + " request"}, 27: {"bsend_init", dumpiSend + " request"}, 28: {"ssend_init", dumpiSend + " request"},
	29: {"rsend_init", dumpiSend + " request"}, 30: {"recv_init", dumpiSend + " request"},
	31: {"start", "request"}, 32: {"startall", "- requests"},
	33: {"sendrecv", "send_count send_type send_peer send_tag recv_count recv_type recv_peer recv_tag comm status"},
	34: {"sendrecv_replace", "count type send_peer send_tag recv_peer recv_tag comm status"},
	52: {"barrier", "comm"}, 53: {"bcast", "count type root comm"},
	54: {"gather", "me send_count send_type root comm @recv_count @recv_type"},
	55: {"gatherv", "me - send_count send_type root comm @recv_counts @* recv_type"},
	56: {"scatter", "me recv_count recv_type root comm @send_count @send_type"},
	57: {"scatterv", "me - send_type recv_count recv_type root comm @send_counts @*"},
	58: {"allgather", dumpiAll}, 59: {"allgatherv", "- send_count send_type recv_counts * recv_type comm"},
	60: {"alltoall", dumpiAll}, 61: {"alltoallv", "- send_counts * send_type recv_counts * recv_type comm"},
	62: {"reduce", "count type op root comm"}, 65: {"allreduce", dumpiReduction}, 66: {"reduce_scatter", "- counts type op comm"}, 67: {"scan", dumpiReduction},
	84: {"comm_dup", "comm newcomm"}, 85: {"comm_create", "comm group newcomm"}, 86: {"comm_split", "comm color key newcomm"}, 87: {"comm_free", "comm"},
	91: {"intercomm_create", "comm - group - - newcomm"}, 92: {"intercomm_merge", "comm - newcomm"},
	99: {"cart_create", "comm - * * - newcomm"}, 101: {"graph_create", "- comm - * * - newcomm"}, 111: {"cart_sub", "- comm * newcomm"},
	124: {"init", "?"}, 125: {"finalize", ""}, 127: {"abort", "?"}, 171: {"init", "?"},
}

// dumpiStatus is a status as DUMPI stores it. Those of sends hold garbage.
type dumpiStatus struct{ bytes, source, cancelled, failed, tag int64 }

// dumpiArguments is what a record holds besides the fields that go straight into the call.
type dumpiArguments struct {
	call     traces.Call
	me       int64
	requests []int64
	chosen   []int64
	statuses []dumpiStatus
	group    []int64
	newComm  int64
}

func (f *dumpiFile) arguments(record dumpiRecord, call map[string]any) error {
	kind, _ := traces.CallNamed(record.call)
	a := dumpiArguments{call: kind}
	for name := range strings.FieldsSeq(record.layout) {
		if name, atRoot := strings.CutPrefix(name, "@"); !atRoot || call["root"] == a.me {
			f.argument(name, call, &a)
		}
	}
	switch {
	case kind.Nonblocking() || kind.Persistent():
		f.receives[a.requests[0]] = kind.Receives()
	case kind.MakesComm():
		f.nameComm(kind, &a, call)
	case kind.Completes() || kind.Receives() || kind.Probes():
		f.addResults(kind, &a, call)
	}
	return f.toBytes(call)
}

func (f *dumpiFile) argument(name string, call map[string]any, a *dumpiArguments) {
	switch strings.TrimPrefix(strings.TrimPrefix(name, "send_"), "recv_") {
	case "-":
		f.int(4)
	case "*":
		f.list(4)
	case "group":
		a.group = f.groups[f.int(2)]
	case "op":
		f.int(1)
	case "type":
		call[name] = f.int(2)
	case "counts":
		call[name] = f.list(4)
	case "comm":
		call[name] = f.comms[f.int(2)]
		if call[name] == "" {
			call[name] = "unknown"
		}
	case "newcomm":
		a.newComm = f.int(2)
	case "me":
		a.me = f.int(4)
	case "peer":
		call[name] = f.peer(name == "send_peer" || (name == "peer" && a.call.Sends()))
	case "tag":
		call[name] = f.int(4)
		if call[name] == int64(-1) {
			call[name] = "any"
		}
	case "flag":
		call[name] = f.int(4) != 0
	case "request", "requests":
		f.requests(name, call, a)
	case "index":
		a.chosen = []int64{f.int(4)}
	case "indexes":
		a.chosen = f.list(4)
	case "status":
		if f.mask&dumpiStatuses == 0 {
			return
		}
		for n := f.int(4); n > 0 && !f.short; n-- {
			a.statuses = append(a.statuses, dumpiStatus{f.int(4), f.int(4), f.int(1), f.int(1), f.int(4)})
		}
	default:
		call[name] = f.int(4)
	}
}

func (f *dumpiFile) peer(sends bool) any {
	peer := f.int(4)
	switch {
	case peer >= 0:
		return peer
	case peer == -1 && !sends:
		f.blindReceives = true
		return "any"
	}
	f.nullIsMinusOne = f.nullIsMinusOne || peer == -1
	return "proc_null"
}

func (f *dumpiFile) requests(name string, call map[string]any, a *dumpiArguments) {
	const firstRequest = 2
	if name == "request" {
		a.requests = []int64{f.int(4)}
	} else {
		a.requests = f.list(4)
	}
	names := make([]any, len(a.requests))
	for i, id := range a.requests {
		if _, known := f.receives[id]; id >= firstRequest && (known || a.call.Nonblocking() || a.call.Persistent()) {
			names[i] = id
		} else if id >= firstRequest {
			names[i] = "unknown"
		}
	}
	call[name] = names
	if name == "request" {
		call[name] = names[0]
	}
}

// nameComm lets the text reader derive a dup or a split, and gives the constructors that it can as splits.
func (f *dumpiFile) nameComm(kind traces.Call, a *dumpiArguments, call map[string]any) {
	const null = 1
	name, parent := "unknown", call["comm"].(string)
	var members []int64
	switch place := slices.Index(a.group, int64(f.rank)); {
	case kind == traces.CommDup:
		members = f.members[parent]
	case kind == traces.CartCreate || kind == traces.GraphCreate:
		kind = traces.CommSplit // the first ranks, in their order
	case kind == traces.CommCreate && a.newComm == null:
		kind = traces.CommSplit
	case kind == traces.CommCreate && place >= 0:
		kind, members, call["color"], call["key"] = traces.CommSplit, a.group, a.group[0], place
	}
	if (kind == traces.CommDup || kind == traces.CommSplit) && parent != "unknown" && parent != "null" {
		name = fmt.Sprintf("d%d", a.newComm)
		if call["call"] != kind.String() {
			call["call"], call["name"] = kind.String(), call["call"]
		}
	}
	call["newcomm"] = name
	if a.newComm == null {
		call["color"] = "undefined"
	} else {
		f.comms[a.newComm], f.members[name] = name, members
	}
}

func (f *dumpiFile) addResults(kind traces.Call, a *dumpiArguments, call map[string]any) {
	if kind == traces.Testsome {
		call["flag"] = len(a.chosen) > 0
	}
	if call["flag"] == false {
		return
	}
	if !kind.Chooses() {
		for i := range max(len(a.requests), 1) {
			a.chosen = append(a.chosen, int64(i))
		}
	}
	results := []map[string]any{}
	for i, index := range a.chosen {
		receives := !kind.Completes()
		if uint64(index) < uint64(len(a.requests)) {
			receives = f.receives[a.requests[index]]
		} else if !receives {
			continue
		}
		result := map[string]any{"index": index}
		if i < len(a.statuses) && receives {
			if s := a.statuses[i]; s.cancelled != 0 {
				result["cancelled"] = true
			} else if s.source >= 0 && s.tag >= 0 {
				result["source"], result["tag"] = s.source, s.tag
			}
		}
		if len(result) > 1 || kind.Chooses() {
			results = append(results, result)
		}
	}
	call["results"] = results
}

// toBytes turns counts of a datatype into counts of packed bytes, since DUMPI gives only a type's size.
func (f *dumpiFile) toBytes(call map[string]any) error {
	for _, side := range []string{"", "send_", "recv_"} {
		id, typed := call[side+"type"].(int64)
		if !typed {
			continue
		}
		if uint64(id) >= uint64(len(f.sizes)) {
			return fmt.Errorf("the file does not give the size of datatype %d", id)
		}
		call[side+"type"] = "packed"
		if count, ok := call[side+"count"].(int64); ok {
			call[side+"count"] = max(count*f.sizes[id], 0)
		}
		counts, _ := call[side+"counts"].([]int64)
		for i := range counts {
			counts[i] *= f.sizes[id]
		}
	}
	return nil
}
