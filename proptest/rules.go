package proptest

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/gen/promises"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
)

type rule struct{ section, text string }

// rules has what the standard says of messages, by symptom or else by kind.
var rules = map[string]rule{
	"truncation-unreported":       {"3.2.4", "a receive that is too short for its message fails with MPI_ERR_TRUNCATE"},
	"overrun":                     {"3.2.4", "no byte outside a receive's type map is written, not even when the message is truncated"},
	"error":                       {"2.8", "a legal call succeeds"},
	"cancel":                      {"3.8.4", "either a cancel succeeds or its operation does, and not both"},
	"refused":                     {"5.1.2", "a constructor accepts any old type, and counts of zero"},
	"index":                       {"3.7.5", "a wait or test on several requests reports each active one once"},
	"elements":                    {"5.1.11", "MPI_Get_elements counts the basic elements that were received"},
	"order":                       {"3.5", "a receive matches the first of a sender's messages that fits, and a message the first receive"},
	string(check.Overtaking):      {"3.5", "messages between two ranks do not overtake"},
	string(check.Datatype):        {"5.1.6", "a type's size and bounds follow from its type map, and bounds that a resize sets are sticky"},
	string(check.Status):          {"3.2.5", "a status has the source, tag and length of the message, and that of MPI_PROC_NULL has any tag and no data"},
	string(check.Payload):         {"3.2.4", "a receive gets the bytes that were sent, in type-map order, and changes no others"},
	string(check.EarlyCompletion): {"3.4", "a synchronous send completes only after its receive has started"},
	string(check.LostMessage):     {"3.5", "once a send and its receive have both started, they complete"},
	string(plan.Crash):            {"2.8", "a legal program runs to its end"},
}

// ruleOf returns the rule that a shrunk sighting breaks. Beyond messages, that is the promise of its episode's call.
func ruleOf(seen sighting) rule {
	f := seen.fault
	general := cmp.Or(rules[f.Symptom], rules[string(f.Kind)], rules[string(check.Payload)])
	e := &seen.Episodes[min(max(f.Episode, 0), len(seen.Episodes)-1)]
	var own rule
	switch {
	case f.Kind == check.Datatype || f.Episode == plan.None && len(seen.Episodes) > 1:
	case e.Kind == cases.Promise:
		return rule{promises.Named(e.Call).Section, promises.Named(e.Call).Rule}
	case e.Kind == cases.Null:
		own.section = "3.10"
	case e.Kind == cases.Pack:
		own = rule{"5.2", "what is unpacked is what was packed, in type-map order, and no other byte changes"}
	case e.Kind == cases.Isolation:
		return rule{"7.2.2", "what is sent on one communicator is received on no other"}
	case e.Wildcard:
		return rule{"6.1", "a collective's messages never match a point-to-point receive"}
	case e.Kind == cases.Collective && e.Operand != "":
		own = rule{map[bool]string{false: "6.9.2", true: "6.9.4"}[e.Op == "maxloc" || e.Op == "minloc"], "a reduction gives what its operator makes of the operands"}
	case e.Kind == cases.Collective:
		own = rule{mpi.Named(e.Call).Section, "a collective delivers each block to its place, and changes no other byte"}
	case e.Kind == cases.Partitioned:
		own = rule{"4.2", "a partitioned receive gets what each partition held when it was marked ready"}
	case e.Kind == cases.Window:
		own = rule{mpi.Named(e.Messages[0].Access).Section, "once an access is complete, its target and its result hold what applying it gives"}
	case e.Kind == cases.File:
		own = rule{mpi.Named(e.Call).Section, "an access moves the items that it names, to or from the places that the view shows"}
	}
	switch {
	case f.Kind == check.Payload || f.Kind == check.Status && e.Kind == cases.File:
		general.text = cmp.Or(own.text, general.text)
	case f.Kind == check.LostMessage && own.text != "":
		general.text = "once every rank has made its calls, they complete"
	}
	return rule{cmp.Or(own.section, general.section), general.text}
}

var basisTexts = map[Basis]string{
	Standard: "a requirement of the standard",
	Advice:   "advice to implementors; it needs a truncated message, which is the program's error",
	Disputed: "disputed; it needs a misaligned type, which C does not promise to support, or a rule that the standard only implies",
}

// basis goes by all that the shrunk case has, so that a failure is called a violation only if its reproducer is beyond doubt.
func (c *cause) basis() Basis {
	switch used := c.smallest.Used(); {
	case c.smallest.fault.Kind == check.Datatype && !cases.IsMisaligned(c.smallest.faultyType()):
	case slices.Contains(used, cases.Misaligned), slices.Contains(used, cases.Promise) && promises.Named(c.smallest.Episodes[0].Call).Disputed:
		return Disputed
	case slices.Contains(used, "truncation"):
		return Advice
	}
	return Standard
}
