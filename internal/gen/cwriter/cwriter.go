// Package cwriter writes calls, datatypes and whole scenarios as C.
package cwriter

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
)

// Call writes a call of a procedure, with the text that arg gives for each argument of its row.
func Call(row *mpi.Call, arg func(mpi.Arg) string) string {
	var args []string
	for _, a := range row.Args {
		args = append(args, arg(a))
	}
	return row.C + "(" + strings.Join(args, ", ") + ")"
}

// List writes an array literal. C has no empty one.
func List[T any](element string, values []T) string { return listAs(element, "%v", values) }

func listAs[T any](element, format string, values []T) string {
	if len(values) == 0 {
		return "(" + element + "[1]){0}"
	}
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = fmt.Sprintf(format, v)
	}
	return "(" + element + "[]){" + strings.Join(parts, ", ") + "}"
}

var notInComment = regexp.MustCompile(`[^ -~]|[*\\?]`)

// CommentText keeps only what cannot end a comment or continue a line.
func CommentText(text string) string {
	return notInComment.ReplaceAllString(strings.ReplaceAll(text, "×", "x"), "_")
}

// Constant writes a predefined datatype or operator, given its name in traces.
func Constant(name string) string { return "MPI_" + strings.ToUpper(name) }

// Constructors has the call of each datatype constructor, for os.Expand. In an argument the
// digit is its place in the type's expression, and the letter says what is wanted of it:
// v a number, n a list's length, or a list of int (i), MPI_Aint (a), distributions (d) or their arguments (g).
var Constructors = map[string]string{
	"contiguous":     "MPI_Type_contiguous($v0, $old, $new)",
	"vector":         "MPI_Type_vector($v0, $v1, $v2, $old, $new)",
	"hvector":        "MPI_Type_create_hvector($v0, $v1, $v2, $old, $new)",
	"indexed":        "MPI_Type_indexed($n0, $i0, $i1, $old, $new)",
	"hindexed":       "MPI_Type_create_hindexed($n0, $i0, $a1, $old, $new)",
	"indexed_block":  "MPI_Type_create_indexed_block($n1, $v0, $i1, $old, $new)",
	"hindexed_block": "MPI_Type_create_hindexed_block($n1, $v0, $a1, $old, $new)",
	"struct":         "MPI_Type_create_struct($n0, $i0, $a1, $olds, $new)",
	"subarray":       "MPI_Type_create_subarray($n0, $i0, $i1, $i2, $order, $old, $new)",
	"darray":         "MPI_Type_create_darray($v0, $v1, $n2, $i2, $d3, $g4, $i5, $order, $old, $new)",
	"resized":        "MPI_Type_create_resized($old, $v0, $v1, $new)",
	"dup":            "MPI_Type_dup($old, $new)",
}

// TypeArgs is what a constructor is given, as C.
type TypeArgs struct {
	Numbers [][]string // a single number is a list of one
	Old     []string
	Order   string
	New     string
}

var distributions = strings.NewReplacer("block", "MPI_DISTRIBUTE_BLOCK", "cyclic",
	"MPI_DISTRIBUTE_CYCLIC", "none", "MPI_DISTRIBUTE_NONE")

// Construct writes the call of a constructor.
func Construct(name string, t TypeArgs) string {
	return os.Expand(Constructors[name], func(arg string) string {
		switch arg {
		case "new":
			return "&" + t.New
		case "old":
			return t.Old[0]
		case "olds":
			return List("MPI_Datatype", t.Old)
		case "order":
			return "MPI_ORDER_" + strings.ToUpper(t.Order)
		}
		switch values := t.Numbers[arg[1]-'0']; arg[0] {
		case 'v':
			return values[0]
		case 'n':
			return fmt.Sprint(len(values))
		case 'a':
			return List("MPI_Aint", values)
		case 'd':
			return distributions.Replace(List("int", values))
		case 'g':
			return strings.ReplaceAll(List("int", values), "default", "MPI_DISTRIBUTE_DFLT_DARG")
		default:
			return List("int", values)
		}
	})
}
