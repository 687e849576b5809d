// Package mpitest finds the real MPI libraries for tests. A test that needs a
// missing tool skips, unless RNDV_NO_SKIP is set, as it is in CI.
package mpitest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// MPI is one installed library, under Debian's names for its tools.
type MPI struct {
	Name    string // "mpich" or "openmpi"
	CC      string
	CXX     string
	Fortran string
	Run     string
	Env     []string // beyond Settings
}

// Settings lets both libraries run as root, oversubscribed, in shared memory.
var Settings = []string{
	"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1",
	"OMPI_MCA_btl=self,vader", "OMPI_MCA_pml=ob1", "UCX_TLS=sm,self", "OMP_NUM_THREADS=1",
}

// Env is this process's environment with Settings added.
func Env() []string { return append(os.Environ(), Settings...) }

// Missing skips the test for want of something, or fails it where skips are not allowed.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("RNDV_NO_SKIP") != "" {
		t.Fatalf("%s is not installed, and RNDV_NO_SKIP is set", what)
	}
	t.Skipf("%s is not installed", what)
}

// Tool returns the path of a program that the test cannot do without.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Library returns "mpich" or "openmpi".
func Library(t testing.TB, name string) MPI {
	t.Helper()
	return MPI{
		Name: name, CC: Tool(t, "mpicc."+name), Run: Tool(t, "mpirun."+name),
		CXX: "mpicxx." + name, Fortran: "mpif90." + name,
	}
}

// Each runs test once for each library, as subtests.
func Each(t *testing.T, test func(t *testing.T, mpi MPI)) {
	t.Helper()
	for _, name := range []string{"mpich", "openmpi"} {
		t.Run(name, func(t *testing.T) { test(t, Library(t, name)) })
	}
}

// Newer returns conda-forge's "mpich" or "openmpi", from the folder of that name in RNDV_NEWER_MPI.
func Newer(t testing.TB, name string) MPI {
	t.Helper()
	root := filepath.Join(os.Getenv("RNDV_NEWER_MPI"), name)
	if os.Getenv("RNDV_NEWER_MPI") == "" {
		Missing(t, "a newer "+name+" (RNDV_NEWER_MPI)")
	}
	cc := Tool(t, filepath.Join(root, "bin/mpicc"))
	m := MPI{Name: name + "5", CC: cc + " -cc=gcc", Run: Tool(t, filepath.Join(root, "bin/mpirun"))}
	m.Env = []string{"LD_LIBRARY_PATH=" + filepath.Join(root, "lib")}
	if name == "openmpi" {
		m.CC, m.Env = "env OMPI_CC=gcc "+cc, []string{"OMPI_MCA_btl=self,sm", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"}
	}
	return m
}

// Compile builds a C program with every warning fatal, and returns its path.
func (m MPI) Compile(t testing.TB, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program")
	args := append([]string{"-g", "-Wall", "-Wextra", "-Werror", "-o", program, source}, flags...)
	if out, err := exec.Command(m.CC, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %s: %v\n%s", m.CC, source, err, out)
	}
	return program
}

// Launch returns the command line that starts program on that many ranks.
func (m MPI) Launch(ranks int, program ...string) []string {
	return append([]string{m.Run, "-np", strconv.Itoa(ranks)}, program...)
}

// Standard returns the text of each section of MPI 5.0 by its number, or skips the test.
func Standard(t testing.TB) map[string]string {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "../shared/standard/*.txt"))
	if err != nil || len(files) == 0 {
		t.Skip("the text of the standard is not beside the checkout")
	}
	sections := map[string]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for section := range strings.SplitSeq("\n"+string(text), "\n## ") {
			number, _, _ := strings.Cut(section, " ")
			sections[number] = section
		}
	}
	return sections
}
