package check

import (
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/typetable"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// typeInfo is a trace's datatype, with the library's own extents where it recorded them.
type typeInfo struct {
	*datatype.Type
	packed     bool
	deviates   bool  // from the standard's bounds, and has not been reported yet
	disjointTo int64 // this many items are known to name no byte twice
	// low and high bound spanOf items, the count that was last asked for.
	spanOf, low, high int64
	operand           *operand // once it has been one
	placing           placing
}

// placing is how a datatype's displacements were given.
type placing uint8

const (
	byElements placing = iota
	byBlocks           // a count and a displacement for each peer of a collective
	byAddresses
)

var (
	takesAddresses = regexp.MustCompile(`(?i)struct|hindexed|hvector`)
	identifier     = regexp.MustCompile(`\b[A-Za-z_]\w*`)
)

// DefineTypes builds the datatypes of a trace's table, in its order.
func DefineTypes(tables *traces.Tables) ([]*datatype.Type, error) { return typetable.All(tables.Types) }

func (c *checker) defineTypes() (err error) {
	addressed := map[string]bool{}
	c.types, err = typetable.New(c.trace.Types, func(id traces.TypeID, t *datatype.Type) *typeInfo {
		basic, _ := t.Basic()
		info := &typeInfo{Type: t, packed: basic == "packed", deviates: t.Deviates()}
		if def := &c.trace.Types[id]; len(c.trace.Objects) > 1 && (takesAddresses.MatchString(def.Expr) || len(addressed) > 0 &&
			slices.ContainsFunc(identifier.FindAllString(def.Expr, -1), func(name string) bool { return addressed[name] })) {
			info.placing, addressed[def.Name] = byAddresses, true
		}
		return info
	})
	c.names = calltext.NewNamer(&c.trace.Tables, nil)
	c.names.TypeAt = func(id traces.TypeID) *datatype.Type { return c.types.At(id).Type }
	return err
}

// size returns the bytes in count items, or -1 if that is no size.
func (c *checker) size(count int64, id traces.TypeID) int64 {
	if count == 0 {
		return 0
	}
	if count < 0 || id == traces.NullType {
		return -1
	}
	high, low := bits.Mul64(uint64(count), uint64(c.types.At(id).Size()))
	if high != 0 || low > math.MaxInt64 {
		return -1
	}
	return int64(low)
}

// judgeType compares the library's size and bounds of a type with the standard's.
func (c *checker) judgeType(id traces.TypeID, made ...call) {
	if id == traces.NullType || !c.types.At(id).deviates {
		return
	}
	t := c.types.At(id)
	t.deviates = false
	cause := uint64(id)
	if len(made) > 0 && made[0].site != 0 {
		cause = 0
	}
	if e, first := c.record(ruleDatatype, cause, made); first {
		e.Message = fmt.Sprintf("the library gives %s other bounds than the standard does", c.names.Type(id))
		e.Notes = []string{
			"The library says " + boundsText(datatype.Bounds(*c.trace.Types[id].Library)) + ".",
			"The standard says " + boundsText(t.Standard()) + ".",
			"The rest of the trace is judged with the library's figures.",
		}
	}
}

func boundsText(b datatype.Bounds) string {
	return fmt.Sprintf("size %d, lb %d, extent %d, true lb %d, true extent %d",
		b.Size, b.LB, b.Extent, b.TrueLB, b.TrueExtent)
}
