package check_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/ref/check"
)

// The model marks each byte of an array of structs with its type, and looks up each entry of the datatype there.
func TestTypesAgreeWithANaiveModel(t *testing.T) {
	type basic struct {
		name, class string
		size        int
	}
	basics := []basic{{"short", "signed", 2}, {"int", "signed", 4}, {"long", "signed", 8}, {"float", "real", 4}, {"double", "real", 8}}
	random, wrong := rand.New(rand.NewPCG(3, 4)), 0
	const programs = 2000
	for range programs {
		var members, lengths, displacements, types []string
		type entry struct {
			at int
			basic
		}
		var entries []entry
		begins, size := map[int]basic{}, 0
		for range 1 + random.IntN(4) {
			b, count := basics[random.IntN(len(basics))], 1+random.IntN(3)
			size += 2 * random.IntN(3)
			members = append(members, fmt.Sprintf(`{"class": %q, "offset": %d, "size": %d, "count": %d}`, b.class, size, b.size, count))
			said, at, length := b, size, count
			switch random.IntN(16) {
			case 0:
				said = basics[random.IntN(len(basics))]
			case 1:
				at += 2 * random.IntN(5)
			case 2:
				length += random.IntN(3) - 1
			}
			lengths, displacements, types = append(lengths, fmt.Sprint(length)), append(displacements, fmt.Sprint(at)), append(types, said.name)
			for i := range length {
				entries = append(entries, entry{at + i*said.size, said})
			}
			for range count {
				begins[size], size = b, size+b.size
			}
		}
		const items, elements = 3, 20
		extent := size + 2*(random.IntN(10)/9)
		want := false
		for item := range items {
			for _, e := range entries {
				want = want || begins[(item*extent+e.at)%size] != e.basic
			}
		}
		definitions := fmt.Sprintf(`
{"define": "type", "name": "t", "type": "resized(struct([%s], [%s], [%s]), 0, %d)"}
{"define": "object", "id": 1, "storage": "named", "name": "all"}
{"define": "object", "id": 2, "storage": "static", "name": "all", "type": "s[]", "layout": {"class": "record", "size": %d, "count": %d, "members": [%s]}}`,
			strings.Join(lengths, ","), strings.Join(displacements, ","), strings.Join(types, ","), extent, size, elements, strings.Join(members, ","))
		text := script(definitions, `bcast type=t count=3 buffer=4096 memory={"send":{"object":2,"argument":1}}`)
		if got := kinds(judge(t, text)); strings.HasPrefix(got, string(check.BufferType)) != want {
			t.Fatalf("found %q, and the model says %t:\n%s", got, want, text)
		}
		if want {
			wrong++
		}
	}
	if wrong < programs/5 || wrong > programs*4/5 {
		t.Errorf("%d of %d programs are wrong", wrong, programs)
	}
}

func TestLoadsAndStoresByTheWindowsModel(t *testing.T) {
	const (
		unified, separate = "", ` memory={"separate":true}`
		fenced            = fence + "%s win=w target=0; " + fence
		locked            = fence + "win_lock win=w target=0; %s win=w target=0; win_unlock win=w target=0; " + fence
	)
	for _, c := range []struct{ model, epoch, call, touch, want string }{
		{unified, fenced, "put", `"kind":"load","address":64`, "rma-race?"},
		{unified, fenced, "put", `"kind":"load","address":64,"polls":true`, "rma-race?"},
		{unified, locked, "put", `"kind":"load","address":64,"polls":true`, ""},
		{unified, locked, "put", `"kind":"load","address":64`, "rma-race?"},
		{unified, locked, "put", `"kind":"store","address":64,"polls":true`, "rma-race"},
		{unified, fenced, "put", `"kind":"store","address":65`, ""},
		{unified, fenced, "put", `"kind":"store","address":60,"count":2,"stride":5`, ""},
		{unified, fenced, "put", `"kind":"store","address":60,"count":2,"stride":4`, "rma-race"},
		{unified, fenced, "get", `"kind":"load","address":64`, ""},
		{unified, fenced, "get", `"kind":"store","address":64`, "rma-race?"},
		{unified, locked, "get", `"kind":"store","address":64,"polls":true`, ""},
		{separate, fenced, "put", `"kind":"load","address":64`, "rma-race"},
		{separate, locked, "put", `"kind":"load","address":64,"polls":true`, "rma-race"},
		{separate, fenced, "put", `"kind":"load","address":65`, ""},
		{separate, fenced, "put", `"kind":"store","address":65`, "rma-race"},
		{separate, fenced, "get", `"kind":"store","address":65`, ""},
		{separate, fenced, "get", `"kind":"store","address":64`, "rma-race"},
	} {
		target := "win_create win=w address=64 size=8" + c.model + "; " + fence + `win_fence win=w memory={"touches":[{` + c.touch + `,"bytes":1}]}; ` + free
		report := judge(t, script(scenario, target, "win_create win=w size=8; "+fmt.Sprintf(c.epoch, c.call)+free))
		if got := kinds(report); got != c.want || !report.Complete {
			t.Errorf("%+v: found %q, and left out %v", c, got, report.LeftOut)
		}
	}
}

func TestFreedWindowIsAnErrorOnlyIfAccessed(t *testing.T) {
	const free, fence = `barrier memory={"touches":[{"kind":"free","address":64,"bytes":8}]}; `, "win_fence win=w; "
	const put, locked = "put win=w target=0; ", "win_lock win=w target=0; put win=w target=0; win_unlock win=w target=0; "
	for _, c := range []struct {
		target, origin string
		isError        bool
	}{
		{fence + fence + free, fence + put + fence + "barrier; ", false},
		{fence + free + fence, fence + "barrier; " + put + fence, true},
		{"barrier; " + free, locked + "barrier; barrier; ", false},
		{free, "barrier; " + locked, true},
	} {
		report := judge(t, script(scenario, "win_create win=w address=64 size=8; "+c.target+"win_free win=w", "win_create win=w size=8; "+c.origin+"win_free win=w"))
		if got := kinds(report); !strings.Contains(got, "buffer-freed?") || (report.Findings[0].Severity == check.Error) != c.isError {
			t.Errorf("%+v: found %q", c, got)
		}
	}
}
