package convert

import (
	"slices"
)

// MPI_Comm_create names a group, so the groups are followed as lists of world ranks. A nil one is not known.

// DUMPI's labels of the calls that make groups.
const (
	dumpiCommGroup = 72 + iota
	dumpiUnion
	dumpiIntersection
	dumpiDifference
	dumpiInclude
	dumpiExclude
	dumpiRangeInclude
	dumpiRangeExclude
	dumpiRemoteGroup = 90
)

func makesGroup(label int64) bool {
	return (label >= dumpiCommGroup && label <= dumpiRangeExclude) || label == dumpiRemoteGroup
}

func (f *dumpiFile) readGroup(label int64) {
	var made []int64
	switch first := f.int(2); label {
	case dumpiCommGroup:
		made = f.members[f.comms[first]]
	case dumpiRemoteGroup:
	case dumpiUnion, dumpiIntersection, dumpiDifference:
		made = combineGroups(label, f.groups[first], f.groups[f.int(2)])
	default:
		f.int(4)
		made = pickFromGroup(f.groups[first], f.readPlaces(label, len(f.groups[first])), label == dumpiInclude || label == dumpiRangeInclude)
	}
	f.groups[f.int(2)] = made
}

// readPlaces reads a list of ranks in a group of some size, or a list of ranges of them.
func (f *dumpiFile) readPlaces(label int64, size int) (places []int64) {
	if label == dumpiInclude || label == dumpiExclude {
		return f.list(4)
	}
	for n := f.int(4); n > 0 && !f.short; n-- {
		if r := f.list(4); len(r) == 3 && r[2] != 0 {
			for place := r[0]; (place-r[1])*r[2] <= 0 && len(places) <= size; place += r[2] {
				places = append(places, place)
			}
		}
	}
	return places
}

func setOf(list []int64) map[int64]bool {
	set := map[int64]bool{}
	for _, n := range list {
		set[n] = true
	}
	return set
}

// combineGroups keeps the order of the first group, and then of the second (7.3.2).
func combineGroups(label int64, first, second []int64) []int64 {
	if first == nil || second == nil {
		return nil
	}
	if label == dumpiUnion {
		return slices.Concat([]int64{}, first, combineGroups(dumpiDifference, second, first))
	}
	inSecond := setOf(second)
	return slices.DeleteFunc(slices.Clone(first), func(rank int64) bool { return inSecond[rank] == (label == dumpiDifference) })
}

func pickFromGroup(group, places []int64, include bool) []int64 {
	picked := []int64{}
	for _, place := range places {
		if uint64(place) >= uint64(len(group)) {
			return nil
		}
		picked = append(picked, group[place])
	}
	if include {
		return picked
	}
	return combineGroups(dumpiDifference, group, picked)
}
