package main

import (
	"fmt"
	"strings"

	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// completeFlags are the flags of every command whose answer may cover only a part of a job.
type completeFlags struct {
	RequireComplete bool `help:"Exit with status 1 if a part of the job is left out of the answer."`
}

func (f completeFlags) status(verdict check.Verdict, complete, strict bool) error {
	if verdict == check.Errors || (strict && verdict == check.Unfinished) || (f.RequireComplete && !complete) {
		return foundErrors
	}
	return nil
}

// printOmissions says what an answer leaves out, and how to get each part.
func printOmissions(label string, omissions []check.Omission) {
	for i, o := range omissions {
		labelled(cyan, label, o.What)
		if o.Help != "" && (i+1 == len(omissions) || omissions[i+1].Help != o.Help) {
			say("  next: %s", o.Help)
		}
	}
}

// printMemoryCoverage says which checks of the program's own memory the trace allowed, and how to get the others.
func printMemoryCoverage(m *check.MemoryCoverage) {
	accesses, next := "loads and stores were judged in the code built for it", []string{}
	if 2*m.Typed < m.Buffers {
		next = append(next, "for types, build with -g and keep the source in place")
	}
	if !m.Heap && m.Sized < m.Buffers {
		next = append(next, "for heap blocks, record with a preload and the C library's own allocator")
	}
	if !m.LoadsAndStores {
		accesses, next = "loads and stores were not recorded", append(next, "for loads and stores, build with $(replay record --compile-flags)")
	}
	labelled(cyan, "memory", fmt.Sprintf("of %s, the size of %s and the type of %s were known; %s",
		counted(m.Buffers, "buffer"), grouped(m.Sized), grouped(m.Typed), accesses))
	if len(next) > 0 {
		say("  next: %s", strings.Join(next, "; "))
	}
}

func warnOfDamage(path string, damage *traces.Damage) {
	if damage != nil {
		warn("%s: %s; every whole call before that was read", inputName(path), damage)
	}
}

// verdictText begins a last line. It says "clean" only of a job that ran to its end and was judged whole.
func verdictText(findings []check.Finding, unfinished, complete bool) string {
	switch {
	case len(findings) > 0 && !complete:
		return tallyOf(findings) + " in the part that was judged"
	case len(findings) > 0 || complete:
		return tallyOf(findings)
	case unfinished:
		return styled(yellow, "unfinished") + ", with no finding so far"
	}
	return styled(yellow, "incomplete") + ", with no finding in the part that was judged"
}

// tallyOf counts findings: "1 error and 2 warnings".
func tallyOf(findings []check.Finding) string {
	errors := 0
	for i := range findings {
		if findings[i].Severity == check.Error {
			errors++
		}
	}
	switch warnings := len(findings) - errors; {
	case len(findings) == 0:
		return styled(green, "clean")
	case errors == 0:
		return styled(yellow, counted(warnings, "warning"))
	case warnings == 0:
		return styled(red, counted(errors, "error"))
	default:
		return styled(red, counted(errors, "error")+" and "+counted(warnings, "warning"))
	}
}
