package armci

import (
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/operator"
	"github.com/rndv-project/rndv/traces"
)

var elementTypes = [...]string{
	traces.Int: "int", traces.Long: "long", traces.Float: "float", traces.Double: "double",
	traces.Complex: "complex", traces.DoubleComplex: "double_complex",
}

// accumulate does dst += scale * src.
func accumulate(element traces.Element, dst, scale, src []byte) {
	t := datatype.Predefined(elementTypes[element])
	multiply, add := operator.For(traces.OpProd, t), operator.For(traces.OpSum, t)
	var storage [16]byte
	for size := element.Size(); len(dst) > 0; dst, src = dst[size:], src[size:] {
		product := storage[:size]
		copy(product, scale)
		multiply.Apply(product, src)
		add.Apply(dst, product)
	}
}
