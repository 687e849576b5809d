// Package mpijob finds the compiler wrapper of a real MPI library, and ends its jobs.
package mpijob

import (
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Compiler returns the compiler wrapper to use, with any arguments of its own.
func Compiler(given, launcher string) []string {
	for _, name := range []string{given, os.Getenv("MPICC")} {
		if _, err := exec.LookPath(name); err == nil {
			return []string{name}
		} else if words := strings.Fields(name); len(words) > 0 {
			return words
		}
	}
	path, err := exec.LookPath(launcher)
	if err != nil {
		return []string{"mpicc"}
	}
	dir, name := filepath.Split(path)
	for _, stem := range []string{"mpirun", "mpiexec", "orterun", "prterun"} {
		suffix, isLauncher := strings.CutPrefix(name, stem)
		if !isLauncher {
			continue
		}
		for _, suffix := range []string{strings.Replace(suffix, "hydra", "mpich", 1), ""} {
			if _, err := exec.LookPath(dir + "mpicc" + suffix); err == nil {
				return []string{dir + "mpicc" + suffix}
			}
		}
	}
	return []string{"mpicc"}
}

// FortranCompiler returns the wrapper that is given, or the one that goes with a wrapper for C, or nil.
func FortranCompiler(given string, c []string) []string {
	if strings.TrimSpace(given) != "" {
		return Compiler(given, "")
	}
	for i, word := range c {
		dir, name := filepath.Split(word)
		suffix, isWrapper := strings.CutPrefix(name, "mpicc")
		for _, stem := range []string{"mpifort", "mpif90"} {
			if _, err := exec.LookPath(dir + stem + suffix); isWrapper && err == nil {
				return append(slices.Clone(c[:i]), dir+stem+suffix)
			}
		}
	}
	return nil
}

// CompilerFor is Compiler for a command line, whose program may be built for the standard ABI (20.2).
func CompilerFor(given string, command []string) []string {
	compiler := Compiler(given, command[0])
	if abi := compiler[0] + "_abi"; given == "" && slices.ContainsFunc(command, needsStandardABI) && IsProgram(abi) {
		compiler[0] = abi
	}
	return compiler
}

func needsStandardABI(word string) bool {
	path, err := exec.LookPath(word)
	if err != nil {
		return false
	}
	program, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer program.Close()
	libraries, _ := program.ImportedLibraries()
	return slices.ContainsFunc(libraries, func(name string) bool { return strings.HasPrefix(name, "libmpi_abi.") })
}

// IsProgram reports whether a shell would run the word as a command. Some file systems mark every file as executable.
func IsProgram(word string) bool {
	path, err := exec.LookPath(word)
	if _, statErr := os.Stat(word); err != nil || (statErr == nil && path != word) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true // it can only be run
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4))
	return string(start) == "\x7fELF" || strings.HasPrefix(string(start), "#!")
}
