package convert

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// otf2Record is a line of otf2-print, the official library's own tool: a name, one or two numbers, and attributes.
type otf2Record struct {
	name       string
	id         uint64 // of a definition, or an event's location
	ticks      uint64
	attributes string
}

// otf2Print runs the tool on an anchor file, and visits its records.
func otf2Print(anchor string, definitions bool, visit func(otf2Record)) error {
	tool, err := exec.LookPath("otf2-print")
	if err != nil {
		return errors.New("this is an OTF2 trace, and reading one takes otf2-print on PATH (Debian's otf2-tools, or Score-P's)")
	}
	if anchor, err = filepath.Abs(anchor); err != nil {
		return err
	}
	command := exec.Command(tool, anchor)
	if definitions {
		command = exec.Command(tool, "-G", anchor)
	}
	var complaints bytes.Buffer
	command.Stderr = &complaints
	out, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	if err := errors.Join(scanOTF2(out, visit), out.Close(), command.Wait()); err != nil {
		return fmt.Errorf("otf2-print cannot read it (%w): %.400s", err, &complaints)
	}
	return nil
}

func scanOTF2(listing io.Reader, visit func(otf2Record)) error {
	lines := bufio.NewScanner(listing)
	lines.Buffer(nil, 1<<30)
	for lines.Scan() {
		var r otf2Record
		r.name, r.attributes, _ = strings.Cut(lines.Text(), " ")
		for _, number := range [...]*uint64{&r.id, &r.ticks} {
			word, rest, _ := strings.Cut(strings.TrimLeft(r.attributes, " "), " ")
			if n, err := strconv.ParseUint(word, 10, 64); err == nil {
				*number, r.attributes = n, rest
			}
		}
		visit(r)
	}
	return lines.Err()
}

// value returns the text from an attribute's value on.
func (r otf2Record) value(name string) string {
	_, rest, _ := strings.Cut(r.attributes, name+": ")
	return rest
}

// number returns an attribute's leading number, and whether it has one.
func (r otf2Record) number(name string) (uint64, bool) {
	value := r.value(name)
	n, err := strconv.ParseUint(value[:len(value)-len(strings.TrimLeft(value, "0123456789"))], 10, 64)
	return n, err == nil
}

func (r otf2Record) int(name string) int64 {
	n, _ := r.number(name)
	return int64(n)
}

// reference reads an attribute that is printed as "name" <id>.
func (r otf2Record) reference(name string) (label string, id uint64) {
	label, rest, _ := strings.Cut(strings.TrimPrefix(r.value(name), `"`), `" <`)
	digits, _, _ := strings.Cut(rest, ">")
	id, _ = strconv.ParseUint(digits, 10, 64) // an undefined reference is none that is looked up
	return label, id
}

var otf2Reference = regexp.MustCompile(`" <(\d+)>`)

// members returns the locations of a group.
func (r otf2Record) members() (locations []uint64) {
	_, list, _ := strings.Cut(r.value("Flags"), "Member")
	for _, match := range otf2Reference.FindAllStringSubmatch(list, -1) {
		id, _ := strconv.ParseUint(match[1], 10, 64) // it is digits
		locations = append(locations, id)
	}
	return locations
}
