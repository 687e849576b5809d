package cprogram

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// cTypes turns type expressions into the C that builds them.
type cTypes struct {
	code  strings.Builder
	names map[string]string // by expression, and by the names that expressions define
	count int
	err   error
}

// cConstructor is a constructor's C function and, for each argument of its expression, the C type of a list's elements.
type cConstructor struct {
	function string
	lists    []string
}

var cConstructors = map[string]cConstructor{
	"contiguous":     {"contiguous", nil},
	"vector":         {"vector", nil},
	"hvector":        {"create_hvector", nil},
	"indexed":        {"indexed", []string{"int", "int"}},
	"hindexed":       {"create_hindexed", []string{"int", "MPI_Aint"}},
	"indexed_block":  {"create_indexed_block", []string{"", "int"}},
	"hindexed_block": {"create_hindexed_block", []string{"", "MPI_Aint"}},
	"struct":         {"create_struct", []string{"int", "MPI_Aint", "MPI_Datatype"}},
	"subarray":       {"create_subarray", []string{"int", "int", "int"}},
	"darray":         {"create_darray", []string{"", "", "int", "int", "int", "int"}},
	"resized":        {"create_resized", nil},
	"dup":            {"dup", nil},
}

var cWords = map[string]string{
	"c": "MPI_ORDER_C", "fortran": "MPI_ORDER_FORTRAN", "default": "MPI_DISTRIBUTE_DFLT_DARG",
	"block": "MPI_DISTRIBUTE_BLOCK", "cyclic": "MPI_DISTRIBUTE_CYCLIC", "none": "MPI_DISTRIBUTE_NONE",
}

var typeWord = regexp.MustCompile(`\b\d*[a-z_]\w*`)

// define returns the C name of a committed type. With its lists written as
// calls and its words kept clear of Go's, an expression is one that Go's parser reads.
func (c *cTypes) define(expr string) string {
	if name, known := c.names[expr]; known {
		return name
	}
	name := ""
	for part := range strings.SplitSeq(expr, ";") {
		label, text, labelled := strings.Cut(part, "=")
		if !labelled {
			text = part
		}
		tree, err := parser.ParseExpr(strings.NewReplacer("[", "list(", "]", ")").Replace(typeWord.ReplaceAllString(text, "_$0")))
		if err != nil {
			c.err = fmt.Errorf("cannot write the type %.60s in C", expr)
			return ""
		}
		name = c.value(tree, "")
		c.names[strings.TrimSpace(label)] = name
	}
	if c.names[expr] = name; !strings.HasPrefix(name, "MPI_") {
		fmt.Fprintf(&c.code, "  MPI_Type_commit(&%s);\n", name)
	}
	return name
}

func (c *cTypes) value(tree ast.Expr, element string) string {
	call, isCall := tree.(*ast.CallExpr)
	if !isCall {
		word, isWord := strings.CutPrefix(types.ExprString(tree), "_")
		if name := c.names[word] + cWords[word]; name != "" || !isWord {
			return cmp.Or(name, word)
		}
		return "MPI_" + strings.ToUpper(word)
	}
	word := strings.TrimPrefix(types.ExprString(call.Fun), "_")
	constructor, known := cConstructors[word]
	var args []string
	counted := false
	for i, arg := range call.Args {
		list := ""
		if i < len(constructor.lists) {
			list = constructor.lists[i]
		}
		if items, isList := arg.(*ast.CallExpr); list != "" && isList && !counted {
			counted = true
			at := 0
			if word == "darray" {
				at = len(args)
			}
			args = slices.Insert(args, at, fmt.Sprint(len(items.Args)))
		}
		args = append(args, c.value(arg, list))
	}
	switch {
	case word == "list" && len(args) == 0:
		return "NULL"
	case word == "list":
		return "(" + element + "[]){" + strings.Join(args, ", ") + "}"
	case !known: // a basic type of a size that C has no name for
		constructor.function, args = "contiguous", append(args, "MPI_BYTE")
	}
	c.count++
	fmt.Fprintf(&c.code, "  MPI_Datatype type%d;\n  MPI_Type_%s(%s, &type%[1]d);\n", c.count, constructor.function, strings.Join(args, ", "))
	return fmt.Sprintf("type%d", c.count)
}
