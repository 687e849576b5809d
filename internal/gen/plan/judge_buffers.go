package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/ref/check"
)

func (s *Slot) judgeBuffer(d *Delivery, got []byte, origin int64) *Fault {
	if bytes.Equal(got[:len(d.Image)], d.Image) {
		return nil
	}
	what := cmp.Or(s.What, "the receive buffer")
	got = slices.Clone(got)
	for _, r := range s.Results {
		for at := r.From; at < r.To; at += r.Extent {
			want := d.Image[at:min(at+r.Extent, int64(len(d.Image)))]
			if f := r.judgeItem(got[at:at+r.Extent], want, at); f != nil {
				f.Message = fmt.Sprintf("item %d of %s is %s, and must be %s", (at-origin)/r.Extent, what, f.Got, f.Expected)
				return f
			}
		}
	}
	for i, want := range d.Image {
		if got[i] == want || d.Truncated && want != Guard {
			continue
		}
		// Wrong bytes often come with stray ones. One symptom for both keeps the fault's name the same.
		f := fault(check.Payload, "bytes", "byte %d of %s is %#02x, and must be %#02x", int64(i)-origin, what, got[i], want)
		f.Offset, f.Stray = int64(i), want == Guard && s.What == ""
		if f.Stray {
			f.Message = fmt.Sprintf("byte %d of %s was written, and is no part of what the receive may fill", int64(i)-origin, what)
		}
		if d.Truncated {
			f.Symptom = "overrun"
		}
		return f.gives(fmt.Sprintf("%#02x", got[i]), fmt.Sprintf("%#02x", want))
	}
	return nil
}

func isGuard(item []byte) bool { return bytes.Count(item, []byte{Guard}) == len(item) }

// judgeItem makes an item that is right equal to the one expected, padding and all. It leaves a gap to be judged as bytes.
func (r Results) judgeItem(got, want []byte, at int64) *Fault {
	if bytes.Equal(got, want) || isGuard(want) {
		return nil
	}
	f := fault(check.Payload, "bytes", "").gives(r.Text(r.Get(got)), r.Text(r.Get(want)))
	f.Offset, f.Holds = at, func(buffer string) string { return r.Condition(fmt.Sprint(buffer, " + ", at), r.Get(want)) }
	switch {
	case !r.Accepts(r.Get(got), r.Get(want)):
	case isGuard(got): // which would pass for true
		f.Got, f.Holds = "unwritten", func(buffer string) string { return fmt.Sprintf("%s[%d] != %#x", buffer, at, Guard) }
	default:
		copy(got, want)
		return nil
	}
	return f
}

// judgePromise reads what a test has left: nothing; no text, if it could not be made; or
// lines with what it asked, in C with what it compared that, and the two values.
func judgePromise(report []byte) *Fault {
	text, _, written := strings.Cut(string(report), "\x00")
	lines := strings.Split(strings.ToValidUTF8(text, "?"), "\n")
	if !written {
		return nil
	} else if len(lines) < 3 {
		return fault(Untested, "", "")
	}
	got, want := lines[len(lines)-2], lines[len(lines)-1]
	if len(lines) > 3 && lines[1] != want {
		want += " (" + lines[1] + ")"
	}
	return fault(Result, "wrong", "%s is %s, and must be %s", lines[0], got, want).gives(got, want)
}
