package cwriter

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"regexp"
	"strings"
)

// cTypes turns type expressions into the C that builds them.
type cTypes struct {
	code  strings.Builder
	names map[string]string // by expression, and by the names that expressions define
	count int
	err   error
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
		tree, err := parser.ParseExpr(strings.NewReplacer("[", "list(", "]",
			")").Replace(typeWord.ReplaceAllString(text, "_$0")))
		if err != nil {
			c.err = fmt.Errorf("cannot write the type %.60s in C", expr)
			return ""
		}
		name = c.datatype(tree)
		c.names[strings.TrimSpace(label)] = name
	}
	c.names[expr] = name
	if !strings.HasPrefix(name, "MPI_") {
		fmt.Fprintf(&c.code, "  MPI_Type_commit(&%s);\n", name)
	}
	return name
}

func word(tree ast.Expr) string { return strings.TrimPrefix(types.ExprString(tree), "_") }

// items returns the entries of a list, or the one thing that is not a list.
func items(tree ast.Expr) []ast.Expr {
	if list, isCall := tree.(*ast.CallExpr); isCall && word(list.Fun) == "list" {
		return list.Args
	}
	return []ast.Expr{tree}
}

// datatype builds a type, and returns its name.
func (c *cTypes) datatype(tree ast.Expr) string {
	call, isCall := tree.(*ast.CallExpr)
	if !isCall {
		return cmp.Or(c.names[word(tree)], Constant(word(tree)))
	}
	name, old := word(call.Fun), len(call.Args)-1
	var args TypeArgs
	switch {
	case Constructors[name] == "": // a basic type of a size that C has no name for
		name, args.Old, old = "contiguous", []string{"MPI_BYTE"}, -1
	case name == "resized":
		old = 0
	}
	for i, arg := range call.Args {
		var values []string
		for _, item := range items(arg) {
			if i == old {
				args.Old = append(args.Old, c.datatype(item))
			} else {
				values, args.Order = append(values, word(item)), word(item) // an order is the last of them
			}
		}
		if i != old {
			args.Numbers = append(args.Numbers, values)
		}
	}
	c.count++
	args.New = fmt.Sprint("type", c.count)
	fmt.Fprintf(&c.code, "  MPI_Datatype %s;\n  %s;\n", args.New, Construct(name, args))
	return args.New
}
