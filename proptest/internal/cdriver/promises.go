package cdriver

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/gen/promises"
)

// fortranModule wraps procedures that use expect, whose body is given.
func fortranModule(expectation, procedures string) string {
	return `module promises
use, intrinsic :: iso_c_binding
use mpi_f08
implicit none
integer :: rank, ranks, seed
contains

subroutine expect(text, got, want)
  character(*), intent(in) :: text
  integer, intent(in) :: got, want
` + expectation + `end subroutine
` + withHelpers(procedures, promises.Helpers(promises.Fortran)) + "end module\n"
}

func fortranOfDriver() string {
	var procedures, choices string
	for code, p := range promises.All() {
		if p.Family == promises.Fortran {
			procedures += "\n" + p.Code + "\n"
			choices += fmt.Sprintf("  if (code == %d) call %s\n", code, p.Function)
		}
	}
	return fortranModule(`  interface
    subroutine expect_in_fortran(text, got, want) bind(c)
      import :: c_char, c_int
      character(kind=c_char) :: text(*)
      integer(c_int), value :: got, want
    end subroutine
  end interface
  if (got /= want) call expect_in_fortran(text // c_null_char, got, want)
`, procedures+`
subroutine keep_promise_in_fortran(code, c_rank, c_ranks, c_seed) bind(c)
  integer(c_int), value :: code, c_rank, c_ranks, c_seed
  rank = c_rank
  ranks = c_ranks
  seed = c_seed
`+choices+"end subroutine\n")
}

func promiseReproducer(p *plan.Program, f *plan.Fault, id string) string {
	promise, seed, heading := p.Promises[0], p.Ranks[0].Ops[0].Extra.Value, Heading(id, f.Message, len(p.Ranks))
	if promise.Family == promises.Fortran {
		const expectation = "  if (got /= want) print '(a, \" is \", i0, \", and must be \", i0)', text, got, want\n  if (got /= want) error stop 1\n"
		return strings.NewReplacer("/*", "!", " */", "", " * ", "! ").Replace(heading) + fortranModule(expectation, "\n"+promise.Code+"\n") + fmt.Sprintf(`
program reproducer
  use promises
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  seed = %d
  call %s
  call MPI_Finalize()
end program
`, seed, promise.Function)
	}
	start := "MPI_Init(&argc, &argv);"
	if promise.Family == promises.Threads {
		start = "MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});"
	}
	if f.Symptom == "hang" {
		start += fmt.Sprintf("\n  alarm(%d); /* ends a hang */", patience*(1+2*flag(promise.Slow)))
	}
	code := withHelpers("\n"+promise.Code+"\n", promises.Helpers("c"))
	support := "\nstatic int rank, ranks;\n"
	if regexp.MustCompile(`\bseed\b`).MatchString(code) {
		support += fmt.Sprintf("static unsigned long long seed = %d;\n", seed)
	}
	if strings.Contains(code, "lacks(") {
		support += "#define lacks(condition) (condition)\n"
	}
	code = support + `#define expect(got, want) expect_equal(#got, got, want)
static void expect_equal(const char *text, long long got, long long want) {
  if (got != want) fprintf(stderr, "rank %d: %s is %lld, and must be %lld\n", rank, text, got, want), exit(1);
}
` + code + fmt.Sprintf(`
int main(int argc, char **argv) {
  %s
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  %s();
  return MPI_Finalize();
}
`, start, promise.Function)
	return heading + includes(code) + code
}
