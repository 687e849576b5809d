package naive

import (
	"fmt"
	"strings"
)

func word(n int) string {
	if n == wild {
		return "any"
	}
	return fmt.Sprint(n)
}

func (i *instruction) digest() string { return fmt.Sprintf("%04x%04x", i.rank, i.index) }

func (i *instruction) result(index int) string {
	if i.sends() {
		return fmt.Sprintf(`{"index":%d,"digest":%q}`, index, i.digest())
	}
	return fmt.Sprintf(`{"index":%d,"source":%d,"tag":%d,"bytes":1,"digest":%q}`,
		index, i.match.rank, i.match.tag, i.match.digest())
}

func (m Machine) call(i *instruction, results bool) string {
	text := i.call
	switch {
	case i.sends() || i.receives():
		text += fmt.Sprintf(" peer=%s tag=%s", word(i.peer), word(i.tag))
		if i.short {
			text += " count=0"
		}
	case i.call == "bcast":
		text += " root=" + word(i.peer)
	case i.requests != nil:
		text += " requests=" + strings.ReplaceAll(fmt.Sprint(i.requests), " ", ",")
	}
	if i.call[0] == 'i' {
		text += " request=" + word(i.index)
	}
	switch {
	case !results:
	case !i.returned:
		text += " …"
	case i.sends():
		text += " digest=" + i.digest()
	case i.call == "recv":
		text += " status=" + i.result(0)
	case i.requests != nil:
		var list []string
		for index, r := range i.requests {
			if i.call == "waitall" || r == i.chosen {
				list = append(list, m[i.rank][r].result(index))
			}
		}
		text += " results=[" + strings.Join(list, ",") + "]"
	}
	return text
}

// Text writes the program as a scenario, or its run so far with at most keep calls of each rank.
func (m Machine) Text(header string, keep func(calls int) int) string {
	ranks := make([]string, len(m))
	for rank, calls := range m {
		for _, i := range calls[:keep(len(calls))] {
			if header == "" || i.entered {
				ranks[rank] += m.call(i, header != "") + ";"
			}
		}
	}
	return Script(header, ranks...)
}
