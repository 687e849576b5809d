package check

import (
	"slices"
	"strings"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// typeGroup is a set of the groups of predefined datatypes in 6.9.2.
type typeGroup uint16

const (
	cInteger typeGroup = 1 << iota
	fortranInteger
	floatingPoint
	logical
	complexNumber
	untyped
	multiLanguage
	valueAndIndex
	character
	anyGroup = 1<<iota - 1

	integral = cInteger | fortranInteger | multiLanguage
)

func allowedBy(op traces.Op) typeGroup {
	switch op {
	case traces.OpMax, traces.OpMin:
		return integral | floatingPoint
	case traces.OpSum, traces.OpProd:
		return integral | floatingPoint | complexNumber
	case traces.OpLand, traces.OpLor, traces.OpLxor:
		return cInteger | logical
	case traces.OpBand, traces.OpBor, traces.OpBxor:
		return integral | untyped
	case traces.OpMaxloc, traces.OpMinloc:
		return valueAndIndex
	}
	return anyGroup
}

func groupOf(name string) typeGroup {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	switch {
	case name == "opaque" || name == "packed":
		return anyGroup // what it holds is not known
	case name[0] == '2' || strings.HasSuffix(name, "_int"):
		return valueAndIndex
	case has("complex"):
		return complexNumber
	case has("float", "double", "real"):
		return floatingPoint
	case has("logical", "bool"):
		return logical
	case has("integer"):
		return fortranInteger
	case has("aint", "offset", "count"):
		return multiLanguage
	case name == "byte":
		return untyped
	case name == "char" || name == "wchar" || name == "character":
		return character
	}
	return cInteger
}

// operand is what an operator sees of a datatype.
type operand struct {
	element string // the one predefined type that it is built from; empty if there are several
	group   typeGroup
	derived bool
}

func (c *checker) operandOf(id traces.TypeID) *operand {
	t := c.types.At(id)
	if t.operand != nil {
		return t.operand
	}
	words := strings.FieldsFunc(t.String(), func(r rune) bool { return strings.ContainsRune("()[],;= ", r) })
	leaves := slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		return word != "opaque" && datatype.Predefined(word) == nil || word == "lb" || word == "ub"
	})
	slices.Sort(leaves)
	t.operand = &operand{derived: slices.ContainsFunc(words, func(word string) bool { return word != "dup" && word != words[len(words)-1] })}
	// A pair is one element to an operator, though it is two to a signature. An empty block counts for neither.
	t.operand.element, _ = t.Basic()
	if leaves = slices.Compact(leaves); len(leaves) == 1 {
		t.operand.element = leaves[0]
	}
	if t.operand.element != "" {
		t.operand.group = groupOf(t.operand.element)
	}
	return t.operand
}

func operandType(e *traces.Event, receives bool) traces.TypeID {
	if receives {
		return e.Recv.Type
	}
	return e.Send.Type
}

// validOperator judges the operator of a reduction.
func (c *checker) validOperator(k call, op traces.Op, id traces.TypeID) bool {
	if op == traces.OpReplace || op == traces.OpNoOp {
		return c.invalid(k, "%s is only for one-sided accumulates", operatorName(op))
	}
	if op == traces.OpUser || !c.knowsOperand(id) {
		return true
	}
	if x := c.operandOf(id); x.derived && x.group&allowedBy(op) != 0 && x.group != anyGroup {
		c.flagf(ruleUnportableOperand, []call{k}, "%s is applied to a derived datatype", operatorName(op))
		return true
	}
	return c.validOperand(k, op, id)
}

// knowsOperand is false of an import, which makes up its operators, and of the type that a scenario has by default.
func (c *checker) knowsOperand(id traces.TypeID) bool {
	return id != traces.NullType && c.types.At(id).Size() > 0 && !c.trace.Lacking(traces.LacksBuffers) &&
		(id != traces.Byte || c.trace.Library != "" && c.trace.Kind == traces.Recording)
}

// validOperand lets pass, with a warning, what libraries do as arithmetic on integers.
func (c *checker) validOperand(k call, op traces.Op, id traces.TypeID) bool {
	const format = "%s is not defined for %s"
	switch x, allowed := c.operandOf(id), allowedBy(op); {
	case x.group&allowed != 0:
		return true
	case x.group&(integral|untyped|character) != 0 && allowed&cInteger != 0 && !c.callFailed(c.current):
		c.flagf(ruleUnportableOperand, []call{k}, format, operatorName(op), x.element)
		return true
	}
	return c.refuse(ruleOperand, []call{k}, format, operatorName(op), c.names.Type(id))
}

func operatorName(op traces.Op) string { return "MPI_" + strings.ToUpper(op.String()) }
