package operand_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
)

var inC = map[string]string{
	"sum": "a + b", "prod": "a * b", "max": "a > b ? a : b", "min": "a < b ? a : b", "land": "a && b", "lor": "a || b", "lxor": "!a != !b",
	"band": "a & b", "bor": "a | b", "bxor": "a ^ b",
	"maxloc": "a.a > b.a || (a.a == b.a && a.b < b.b) ? a : b", "minloc": "a.a < b.a || (a.a == b.a && a.b < b.b) ? a : b",
}

// C folds the model's own bytes from the last operand to the first, with overflow trapped, and must come to the model's result.
func TestArithmeticIsCs(t *testing.T) {
	random, program := rand.New(rand.NewPCG(1, 2)), "#include <assert.h>\n#include <stdint.h>\n#include <string.h>\nint main(void) {\n"
	for _, typ := range operand.Types {
		for op, expression := range inC {
			for round := 0; round < 3 && typ.Allows(op); round++ {
				o := operand.Operation{Type: typ, Op: op, Inexact: round == 2 && typ.Rounds(op)}
				values := []operand.Value{o.Draw(random, false)}
				want := values[0]
				for len(values) < []int{2, operand.MaxTerms, operand.MaxTerms}[round] {
					values = append(values, o.Draw(random, false))
					want = o.Apply(want, values[len(values)-1])
				}
				item := typ.C()
				if typ.Group == operand.Complex {
					item = strings.TrimSuffix(strings.Split(item[len("struct { "):], ";")[0], " a") + " _Complex"
				}
				program += fmt.Sprintf("{ %s v[%d], a, b; memcpy(v, \"%s\", sizeof v); a = v[%d];\n", item, len(values), escaped(typ.Encode(values)), len(values)-1)
				program += fmt.Sprintf("for (int i = %d; i--;) b = v[i], a = %s;\nassert(%q && %s); }\n", len(values)-1, expression, typ.Name+" "+op, o.Condition("(char *)&a", want))
			}
		}
	}
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path+".c", []byte(program+"}\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, command := range [][]string{{mpitest.Tool(t, "gcc"), "-ftrapv", path + ".c", "-o", path}, {path}} {
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%.2000s", err, out)
		}
	}
}

func escaped(bytes []byte) (text string) {
	for _, b := range bytes {
		text += fmt.Sprintf("\\%o", b)
	}
	return text
}
