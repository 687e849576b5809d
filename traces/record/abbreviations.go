package record

import "github.com/rndv-project/rndv/traces"

// This file reads what c/abbreviations.c and c/requests.c write in short.

const shapeSlots, mostShapeFields = 64, 16

type fieldValue struct {
	key   field
	value int64
}

// abbreviations is what a rank's later records may refer to.
type abbreviations struct {
	current []fieldValue // of the record that is being read, for a shape
	shapes  map[int64][]fieldValue
	listed  []traces.RequestID
}

func (r *rankReader) expand(c *call, key field, value int64) {
	switch shape, isDefined := r.shapes[value]; {
	case key == fNewShape && value >= 0 && value < shapeSlots:
		r.shapes[value] = append(shape[:0], r.current...)
	case key == fShape && isDefined:
		for _, f := range shape {
			r.setField(c, f.key, f.value)
		}
	case key == fListed && value >= 0:
		c.Requests, c.editsList = append(c.Requests[:0], r.listed[:min(value, int64(len(r.listed)))]...), true
	case key == fListPlace && c.editsList && value >= 0 && value <= int64(len(c.Requests)):
		c.listPlace = int(value)
	default:
		r.fail()
	}
}

// isOfShape leaves out the block that a buffer was freed with, which is told each time.
func isOfShape(key field, freed bool) bool {
	switch key {
	case fCall, fSite, fFrames, fComm, fSide, fCount, fType, fAddress, fPeer, fTag, fBlock:
		return true
	}
	return (key == fBlockOffset || key == fBlockSize) && !freed
}

func (c *call) listRequest(id traces.RequestID) {
	if c.listPlace < len(c.Requests) {
		c.Requests[c.listPlace] = id
	} else {
		c.Requests = append(c.Requests, id)
	}
	c.listPlace++
}
