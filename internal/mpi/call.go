package mpi

import (
	"slices"
	"strings"
)

// Call is a procedure in one of its forms.
type Call struct {
	Procedure // with this form's Name, C and Args
	Code      uint8
	Form      Form
	Text      string // the name in text traces

	roles  Role
	onSide [Both]Role
}

// calls has a place for every code, so that a lookup needs no test.
var calls = func() (all [1 << 8]Call) {
	for code := range all {
		all[code] = Call{Procedure: Procedure{C: "unknown"}, Code: uint8(code), Text: "unknown"}
	}
	for _, row := range table {
		for form, code := range row.Codes {
			if !row.Alias {
				all[code] = row.in(Form(form))
			}
		}
	}
	return all
}()

var byText = func() map[string]*Call {
	all := map[string]*Call{}
	for _, row := range table {
		for form, code := range row.Codes {
			c := &calls[code]
			if row.Alias {
				c = new(row.in(Form(form)))
			}
			all[c.Text] = c
		}
	}
	return all
}()

// Named returns the call that text traces name so, which may be an alias, or nil.
func Named(text string) *Call { return byText[text] }

// As returns the alias of c that an event's name stands for, or else c.
func (c *Call) As(name string) *Call {
	if alias := byText[name]; name != "" && alias != nil && alias.Code == c.Code {
		return alias
	}
	return c
}

// Everything yields every call and every alias, in the table's order.
func Everything(yield func(*Call) bool) {
	for _, row := range table {
		for form := range row.Codes {
			if !yield(byText[textOf(row.NameIn(Form(form)))]) {
				return
			}
		}
	}
}

func textOf(name string) string { return strings.TrimPrefix(strings.ToLower(name), "mpi_") }

// Of returns the row of a traces.Call.
func Of[Code ~uint8](code Code) *Call { return &calls[code] }

// Calls yields every call that the table has, by code.
func Calls(yield func(*Call) bool) {
	for code := range calls {
		if c := &calls[code]; c.Exists() && !yield(c) {
			return
		}
	}
}

// In returns the code of another form of a procedure, which must have that form.
func In[Code ~uint8](form Form, code Code) Code { return Code(Of(code).Codes[form]) }

// SendIn returns the send of a mode and a form.
func SendIn(mode Mode, form Form) *Call {
	isIt := func(p Procedure) bool { return p.Mode == mode && slices.Equal(p.Args, transmission) }
	return Of(table[slices.IndexFunc(table, isIt)].Codes[form])
}

// in derives a form's name and arguments (3.7.2, 3.9, 6.12).
func (p Procedure) in(form Form) Call {
	if form != Blocking {
		made := NewRequest
		if p.Class == ArmciTransfer {
			made = Handle
		}
		p.Args = slices.DeleteFunc(slices.Clone(p.Args), func(a Arg) bool { return a.Role == Status })
		if form == Persistent && p.Class == Collective {
			p.Args = append(p.Args, Arg{Role: Info})
		}
		p.Args, p.Name = append(p.Args, Arg{Role: made}), p.NameIn(form)
	}
	if p.C == "" {
		p.C = p.Name
	}
	c := Call{Procedure: p, Code: p.Codes[form], Form: form, Text: textOf(p.Name)}
	for _, a := range p.Args {
		c.roles |= a.Role
		for _, side := range [...]Side{Send, Recv} {
			if a.Side&side != 0 {
				c.onSide[side] |= a.Role
			}
		}
	}
	return c
}

// NameIn returns the name of another form, given the blocking one.
func (p *Procedure) NameIn(form Form) string {
	prefix, rest, _ := strings.Cut(p.Name, "_")
	switch object, verb, _ := strings.Cut(rest, "_"); {
	case form == Blocking:
		return p.Name
	case form == Persistent:
		return p.Name + "_init"
	case prefix == "ARMCI":
		return "ARMCI_Nb" + rest
	case p.Class == RMA:
		return "MPI_R" + strings.ToLower(rest)
	case object == "Comm" || object == "File":
		return "MPI_" + object + "_i" + verb
	}
	return "MPI_I" + strings.ToLower(rest)
}

// Exists reports whether the code has a row.
func (c *Call) Exists() bool { return len(c.Codes) > 0 }

// Takes reports whether the call has an argument with one of the roles.
func (c *Call) Takes(roles Role) bool { return c.roles&roles != 0 }

// On returns the roles of the arguments that describe Send, or Recv.
func (c *Call) On(side Side) Role { return c.onSide[side] }

// Varies reports whether a side has a count for each peer.
func (c *Call) Varies(side Side) bool { return c.onSide[side]&Counts != 0 }

// Replaces reports whether the call receives into the buffer that it sends.
func (c *Call) Replaces() bool { return slices.Contains(c.Args, Arg{Role: Buffer, Side: Both}) }

// Scatters reports whether the call is a reduction whose result is shared out among the ranks (6.10).
func (c *Call) Scatters() bool { return c.Takes(Op) && c.Blocks == Send }

// MakesComm reports whether the call is a communicator constructor.
func (c *Call) MakesComm() bool { return c.Takes(NewComm) }

// IsCollective reports whether all the members of a communicator, window or file make the call together.
func (c *Call) IsCollective() bool {
	switch c.Class {
	case Collective, ArmciCollective, ObjectCollective, FileCollective, SplitBegin:
		return true
	}
	return c.MakesComm()
}

// OneSided reports whether the call is ARMCI's, or a load or store.
func (c *Call) OneSided() bool {
	switch c.Class {
	case ArmciCollective, ArmciTransfer, ArmciAtomic, ArmciOrder, Memory:
		return true
	}
	return false
}
