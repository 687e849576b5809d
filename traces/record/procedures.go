package record

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/rndv-project/rndv/internal/mpi"
)

// The recorder wraps every procedure that the library's own mpi.h declares, whatever its MPI_VERSION says.

// mostArguments is MOST_ARGUMENTS of c/invocation.c.
const mostArguments = 13

var (
	prototype = regexp.MustCompile(`\bPMPI_(\w+)\s*\(([^()]*)\)`)
	parameter = regexp.MustCompile(`^(?:const\s+)?(\w+)([\s*]*)(?:const\s+)?(\w*)\s*(\[.*)?$`)
	// A wrapper that is written by hand names its procedure so.
	wrappedByHand = regexp.MustCompile(`&procedure_(\w+)`)
	// These are left alone. Programs and the recorder look for the first four to learn whether there is a library.
	// The tools interface and the Fortran statuses are no part of a job's messaging, and MPI_Pcontrol is variadic.
	unwrapped = regexp.MustCompile(`^(Initialized|Finalized|Get_version|Get_library_version|T_\w+|Status_\w*f08\w*|Pcontrol)$`)
)

// typeLetters says how c/ending.c is to show an argument. A pointer is 'p', and any other handle 'h'.
var typeLetters = map[string]string{
	"int": "i", "MPI_Fint": "i", "MPI_Aint": "l", "MPI_Count": "l", "MPI_Offset": "l",
	"MPI_Comm": "c", "MPI_Datatype": "t", "MPI_Group": "g", "MPI_Win": "w", "MPI_File": "f",
	"MPI_Op": "o", "MPI_Info": "n", "MPI_Request": "r", "MPI_Errhandler": "e",
}

// declared is a procedure as mpi.h has it.
type declared struct {
	name       string
	parameters []string // each a type's letter and a name
	// declarations are the parameters as C, each with %s in place of its name.
	declarations []string
	// made and flag count from 1, and are 0 if there is no such argument.
	made, flag int
	madeType   string
}

func declaredIn(header string) (all []declared) {
	seen := map[string]bool{}
	for _, match := range prototype.FindAllStringSubmatch(header, -1) {
		if seen[match[1]] || unwrapped.MatchString(match[1]) {
			continue
		}
		seen[match[1]] = true
		d := declared{name: match[1]}
		for text := range strings.SplitSeq(match[2], ",") {
			d.addParameter(strings.Join(strings.Fields(text), " "))
		}
		if len(d.parameters) <= mostArguments {
			all = append(all, d)
		}
	}
	return all
}

func (d *declared) addParameter(text string) {
	if text == "void" || text == "" {
		return
	}
	parts := parameter.FindStringSubmatch(text)
	if parts == nil {
		parts = []string{text, "", "*", "", ""}
	}
	unnamed := strings.TrimSuffix(strings.TrimSpace(strings.TrimSuffix(text, parts[4])), parts[3])
	d.declarations = append(d.declarations, unnamed+" %s"+parts[4])
	base, name := parts[1], cmp.Or(parts[3], fmt.Sprint("argument", len(d.parameters)+1))
	if !strings.Contains(parts[2], "*") && parts[4] == "" {
		d.parameters = append(d.parameters, cmp.Or(typeLetters[base], "h")+name)
		return
	}
	d.parameters = append(d.parameters, "p"+name)
	if base == "MPI_Comm" || (base == "MPI_Group" || base == "MPI_Op") && parts[4] == "" {
		d.made, d.madeType = len(d.parameters), base
	} else if base == "int" && name == "flag" {
		d.flag = len(d.parameters)
	}
}

func (d *declared) class(modelled bool) string {
	switch {
	case mpi.AlwaysAvailable(d.name):
		return "ALWAYS_AVAILABLE"
	case d.name == "Session_init":
		return "OPENS_SESSION"
	case modelled:
		return "MODELLED"
	case d.madeType == "MPI_Group":
		return "MAKES_GROUP"
	case d.madeType == "MPI_Op":
		return "MAKES_OP"
	case mpi.Harmless(d.name):
		return "LOCAL"
	}
	return "BY_NAME"
}

// words writes a list with one entry for each parameter, in which # stands for its number.
func (d *declared) words(entry string) string {
	var list []string
	for i := range d.parameters {
		list = append(list, strings.ReplaceAll(entry, "#", fmt.Sprint(i)))
	}
	return strings.Join(list, ", ")
}

// signature declares the parameters under other names.
func (d *declared) signature(names []string) string {
	var list []string
	for i, declaration := range d.declarations {
		list = append(list, fmt.Sprintf(declaration, names[i]))
	}
	return strings.Join(list, ", ")
}

// procedureHeaders describes the procedures of a preprocessed mpi.h. Of those that the preprocessed
// recorder does not wrap by hand, it wraps the ones that the table has, and passes the others on.
func procedureHeaders(header, recorder string) (map[string]string, error) {
	templates := template.Must(template.New("").Parse(wrapperText))
	var byHand []string
	for _, match := range wrappedByHand.FindAllStringSubmatch(recorder, -1) {
		byHand = append(byHand, match[1])
	}
	var procedures, wrappers, others strings.Builder
	for _, d := range declaredIn(header) {
		wrapped := slices.Contains(byHand, d.name)
		if t, isTabled := tabledAs(d); isTabled && !wrapped {
			if err := t.write(&wrappers, templates, d); err != nil {
				return nil, err
			}
			wrapped = true
		}
		parameters := strings.Join(append(slices.Clip(d.parameters), ""), " ")
		fmt.Fprintf(&procedures, "static struct procedure procedure_%s = {%[1]q, %q, %s, %d, %d, {0}};\n",
			d.name, parameters, d.class(wrapped), d.made, d.flag)
		fmt.Fprintf(&procedures, "#define DECLARES_%s\n#define PARAMETERS_%[1]s (%s)\n", d.name, d.signature(strings.Split(d.words("a#"), ", ")))
		if wrapped {
			fmt.Fprintf(&procedures, "#define WORDS_%s(%s) {%s}\n", d.name, d.words("a#"), d.words("(intptr_t)(a#)"))
		} else {
			fmt.Fprintf(&others, "PASS_ON(%s, (%s), (%s))\n", d.name, cmp.Or(d.words("word a#"), "void"), cmp.Or(d.words("a#"), "0"))
		}
	}
	return map[string]string{"procedures.h": procedures.String(), "wrappers.h": wrappers.String(), "others.h": others.String()}, nil
}
