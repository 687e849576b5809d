package traces

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// groupJSON writes a short group as a list, and a long one as ranges: "0-510:2,511".
func groupJSON(group []WorldRank) json.RawMessage {
	if len(group) == 0 {
		return nil
	}
	if len(group) <= 8 {
		list, _ := json.Marshal(group) // numbers always encode
		return list
	}
	var parts []string
	for len(group) > 0 {
		n := 1
		for n < len(group) && group[n] > group[n-1] && group[n]-group[n-1] == group[1]-group[0] {
			n++
		}
		switch {
		case n < 3:
			n, parts = 1, append(parts, fmt.Sprint(group[0]))
		case group[1]-group[0] == 1:
			parts = append(parts, fmt.Sprintf("%d-%d", group[0], group[n-1]))
		default:
			parts = append(parts, fmt.Sprintf("%d-%d:%d", group[0], group[n-1], group[1]-group[0]))
		}
		group = group[n:]
	}
	return json.RawMessage(`"` + strings.Join(parts, ",") + `"`)
}

// A groupBudget bounds the member lists of one reading, which a few ranges can make huge.
type groupBudget struct {
	bytes int64
	// measuring is for a reading that only finds out whether they fit, and whose groups are stand-ins.
	measuring bool
	exceeded  bool
}

var errLongGroups = errors.New("the communicators' member lists are over the memory limit; --max-expanded raises it")

// groupReader reads groups, and shares the memory of those that are written alike.
type groupReader struct {
	ranks  int
	budget *groupBudget
	spent  int64
	seen   map[string][]WorldRank
}

func newGroupReader(ranks int, budget *groupBudget) *groupReader {
	return &groupReader{ranks: ranks, budget: budget, seen: map[string][]WorldRank{}}
}

func (g *groupReader) comm(d *definition) (Comm, error) {
	group, err := g.read(d.Ranks)
	if err != nil {
		return Comm{}, err
	}
	remote, err := g.read(d.Remote)
	if err != nil {
		return Comm{}, err
	}
	if len(remote) > 0 && len(group) == 0 {
		err = errors.New("an inter-communicator needs members on both sides")
	} else if len(remote) > 0 && !g.budget.measuring {
		err = distinct(append(group[:len(group):len(group)], remote...))
	}
	return Comm{Name: d.Name, Group: group, Remote: remote, Overtaking: d.Overtaking, Object: d.Object}, err
}

func (g *groupReader) read(raw json.RawMessage) ([]WorldRank, error) {
	text := strings.Trim(string(raw), "[]\" \t\r\n")
	group, ok := g.seen[text]
	if ok || text == "" {
		return group, nil
	}
	var ranges [][3]int
	size := 0
	for part := range strings.SplitSeq(text, ",") {
		part = strings.Trim(part, "\" \t\r\n")
		first, last, step, err := parseRange(part)
		if err != nil || last >= g.ranks {
			return nil, fmt.Errorf("%q is not a rank or a range of ranks within 0-%d", part, g.ranks-1)
		}
		if size <= g.ranks { // past that, some rank is a member twice
			ranges, size = append(ranges, [3]int{first, last, step}), size+(last-first)/step+1
		}
	}
	if g.spent += 4 * int64(size); g.spent > g.budget.bytes {
		g.budget.exceeded = true
		return nil, errLongGroups
	}
	if g.budget.measuring {
		ranges, size = [][3]int{{0, 0, 1}}, 1
	}
	group = make([]WorldRank, 0, size)
	for _, r := range ranges {
		for rank := r[0]; rank <= r[1]; rank += r[2] {
			group = append(group, WorldRank(rank))
		}
	}
	if err := distinct(group); err != nil {
		return nil, err
	}
	g.seen[text] = group
	return group, nil
}

func parseRange(text string) (first, last, step int, err error) {
	span, stepText, hasStep := strings.Cut(text, ":")
	firstText, lastText, isRange := strings.Cut(span, "-")
	if !isRange {
		lastText = firstText
	}
	if !hasStep {
		stepText = "1"
	}
	var numbers [3]int
	for i, part := range [...]string{firstText, lastText, stepText} {
		n, err := strconv.ParseUint(part, 10, 30)
		if err != nil {
			return 0, 0, 0, err
		}
		numbers[i] = int(n)
	}
	if numbers[1] < numbers[0] || numbers[2] == 0 {
		err = strconv.ErrRange
	}
	return numbers[0], numbers[1], numbers[2], err
}

func distinct(group []WorldRank) error {
	ascending := true
	for i := 1; i < len(group) && ascending; i++ {
		ascending = group[i] > group[i-1]
	}
	if ascending {
		return nil
	}
	sorted := slices.Sorted(slices.Values(group))
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-1] {
			return fmt.Errorf("rank %d is a member twice", sorted[i])
		}
	}
	return nil
}
