package windowgen

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
)

var collectives = func() (rows []*mpi.Call) {
	for row := range mpi.Calls {
		if row.Class == mpi.Collective && row.Takes(mpi.Buffer) {
			rows = append(rows, row)
		}
	}
	return rows
}()

// collective adds any collective of the table, in any of its forms.
func (g *generator) collective() {
	row, n, root := pick(g, collectives...), len(g.calls), g.random.IntN(len(g.calls))
	operand := pick(g, [2]string{"sum", "double"}, [2]string{"prod", "float"}, [2]string{"max", "short"}, [2]string{"lxor", "int"},
		[2]string{"band", "unsigned_long"}, [2]string{"minloc", "double_int"}, [2]string{"prod", "c_double_complex"}, [2]string{"user", "long_double"})
	count, starts := pick(g, 0, 1, 3, 50, 700), 1
	for rank := range n {
		arguments := g.counts(row, rank, count, operand[1])
		if row.Takes(mpi.Op) {
			arguments += fmt.Sprintf(`, "op": %q`, operand[0])
		}
		if row.Takes(mpi.Root) {
			arguments += fmt.Sprintf(`, "root": %d`, root)
		}
		if row.Flow == mpi.Neighbors {
			arguments += fmt.Sprintf(`, "sources": [%d, %d], "destinations": [%d, %d]`, (rank+n-1)%n, (rank+2*n-2)%n, (rank+1)%n, (rank+2)%n)
		}
		if row.Form == mpi.Blocking {
			g.call(rank, row.Text, "%s", arguments)
			continue
		}
		g.call(rank, row.Text, `%s, "request": 0`, arguments)
		if row.Form == mpi.Nonblocking {
			g.call(rank, "wait", `"request": 0`)
			continue
		}
		starts = 2
		for _, name := range slices.Concat(slices.Repeat([]string{"start", "wait"}, starts), []string{"request_free"}) {
			g.call(rank, name, `"request": 0`)
		}
	}
	switch {
	case row.Flow == mpi.AllToRoot:
		n = 1
	case row.Flow == mpi.ExclusivePrefix, row.Flow == mpi.RootToAll && row.On(mpi.Recv) != 0:
		n--
	}
	g.Results += int64(n * starts)
}

// counts gives the block from rank a to rank b a size that both ends can work out.
func (g *generator) counts(row *mpi.Call, rank, count int, datatype string) string {
	n, peers := len(g.calls), len(g.calls)
	peer := func(i, _ int) int { return i }
	if row.Flow == mpi.Neighbors {
		peers, peer = 2, func(i, direction int) int { return (rank + 2*n + direction*(i+1)) % n }
	}
	size := func(a, b int) int {
		if !row.Takes(mpi.Counts) {
			return count
		}
		if row.Blocks&mpi.Recv == 0 {
			a = 0
		}
		if row.Blocks&mpi.Send == 0 {
			b = 0
		}
		return count * ((1 + a + 2*b) % 3)
	}
	text := fmt.Sprintf(`"type": %q`, datatype)
	if row.Takes(mpi.Types) {
		text = fmt.Sprintf(`"types": [%s]`, slices.Repeat([]byte(`,"`+datatype+`"`), peers)[1:])
	}
	switch {
	case !row.Takes(mpi.Counts):
		return text + fmt.Sprintf(`, "count": %d`, count)
	case row.Scatters():
		return text + `, "counts": ` + list(n, func(i int) int { return size(rank, i) })
	case row.Varies(mpi.Send):
		text += `, "send_counts": ` + list(peers, func(i int) int { return size(rank, peer(i, +1)) })
	default:
		text += fmt.Sprintf(`, "send_count": %d`, size(rank, 0))
	}
	if row.Varies(mpi.Recv) {
		return text + `, "recv_counts": ` + list(peers, func(i int) int { return size(peer(i, -1), rank) })
	}
	return text + fmt.Sprintf(`, "recv_count": %d`, size(0, rank))
}
