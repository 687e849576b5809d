package traces

import "math"

func (n *textNames) defineFrame(o *object) {
	frame := Frame{Site: n.place(o), Caller: n.frame(o.get("caller"))}
	n.frames[o.need("id").int32()] = n.writer.AddFrame(frame)
}

func (n *textNames) defineObject(o *object) {
	made := Object{
		Storage: Storage(o.need("storage").word()), Name: o.get("name").text(), Type: o.get("type").text(),
		Site: n.place(o), Caller: n.frame(o.get("caller")),
	}
	o.get("layout").decode(&made.Layout)
	if err := made.validate(); err != nil {
		o.fail("%w", err)
	}
	n.objects[o.need("id").int32()] = n.writer.AddObject(made)
}

// place reads a site, given by its id or as "file:line".
func (n *textNames) place(o *object) SiteID {
	id := n.site(o.get("site"))
	if at := o.get("at"); at.present() {
		return n.source(at.text())
	}
	return id
}

func (n *textNames) frame(f field) FrameID   { return defined(n.frames, f, "a frame") }
func (n *textNames) object(f field) ObjectID { return defined(n.objects, f, "an object") }

func defined[ID any](ids map[int32]ID, f field, what string) ID {
	id, ok := ids[f.number()]
	if !ok {
		f.fail("the id of " + what + " defined above")
	}
	return id
}

func (n *textNames) memory(f field) *Memory {
	if !f.present() {
		return nil
	}
	o := f.object()
	defer o.finish(`"memory"`)
	return &Memory{
		Send: n.holder(o.get("send")), Recv: n.holder(o.get("recv")), Touches: each(o.get("touches"), n.touch),
		Segments: each(o.get("segments"), readAddr), Separate: o.get("separate").bool(false),
	}
}

func (n *textNames) holder(f field) Holder {
	if !f.present() {
		return Holder{}
	}
	o := f.object()
	defer o.finish("a buffer's holder")
	return Holder{
		Object: n.object(o.get("object")), Argument: n.object(o.get("argument")),
		Offset: o.get("offset").int(0, 0, maxBytes), Size: o.get("size").int(0, 0, maxBytes),
	}
}

func (n *textNames) touch(f field) Touch {
	o := f.object()
	defer o.finish("a touch")
	t := Touch{
		Kind: TouchKind(o.need("kind").choice(touchNames[:])), Polls: o.get("polls").bool(false), Atomic: o.get("atomic").bool(false),
		Site: n.place(o), Object: n.object(o.get("object")), Addr: readAddr(o.need("address")),
		Length: o.need("bytes").int(1, 1, maxBytes), Count: o.get("count").int(1, 1, math.MaxInt64), Stride: o.get("stride").int64(0),
	}
	if !t.isValid() {
		o.fail("a touch with a count needs a positive stride, and must lie within memory")
	}
	return t
}

func memoryJSON(m *Memory) string {
	var l line
	l.unless("send", holderJSON(m.Send), "{}")
	l.unless("recv", holderJSON(m.Recv), "{}")
	l.unless("touches", listOf(m.Touches, touchJSON), "[]")
	l.unless("segments", listOf(m.Segments, addrJSON), "[]")
	l.flag("separate", m.Separate)
	return l.String()
}

func holderJSON(h Holder) string {
	var l line
	l.unless("object", itoa(h.Object), "0")
	l.unless("offset", itoa(h.Offset), "0")
	l.unless("size", itoa(h.Size), "0")
	l.unless("argument", itoa(h.Argument), "0")
	return l.String()
}

func touchJSON(t Touch) string {
	var l line
	l.raw("kind", `"`+t.Kind.String()+`"`)
	l.raw("address", addrJSON(t.Addr))
	l.raw("bytes", itoa(t.Length))
	l.unless("count", itoa(t.Count), "1")
	l.unless("stride", itoa(t.Stride), "0")
	l.flag("polls", t.Polls)
	l.flag("atomic", t.Atomic)
	l.unless("object", itoa(t.Object), "0")
	l.unless("site", itoa(t.Site), "0")
	return l.String()
}
