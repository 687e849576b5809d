package web_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var walkSteps = flag.Int("walk", 6, "random actions to take in each browser")

func TestNoWorkIsLost(t *testing.T) { inBrowsers(t, testNoWorkIsLost) }

func testNoWorkIsLost(t *testing.T, b *browser) {
	b.open(serve(t, contentOf(t, "", nil)))
	recording := example(t, "halo.rndv")
	b.choose("#chooser", map[string][]byte{"mine.rndv": recording})
	b.sees(".digest", nativeDigest(t, recording))
	b.until("document.querySelector('#chooser').value === ''") // so that the same file is a change

	b.enter("[name=ranks]", "2")
	b.press("nnnnnnpp")
	b.sees(".why", "Call 3 of rank 2")
	b.press("+++")
	b.settle()
	b.click("button", "Modeled")
	b.sees(".why", "on the model")
	b.reload()
	b.sees("header", "mine.rndv")
	b.sees(".why", "Call 3 of rank 2")
	b.until("location.hash.includes('window=')")

	scenario := string(example(t, "02-rput-rget-r3.jsonl"))
	b.visit("#example=rput-rget-r3")
	b.enter("aside [name=eager_limit]", "32 KiB")
	b.enter("aside [name=r3_threshold]", "1 KiB")
	set := nativeDigest(t, []byte(scenario), "eager_limit=32KiB", "r3_threshold=1KiB")
	b.until("location.hash.includes('r3_threshold')")
	b.enter("aside [name=profile]", "portals4")
	b.until("document.querySelector('aside [name=long_protocol]')")
	b.enter("aside [name=profile]", "ib")
	b.until("document.querySelector('aside [name=r3_threshold]')?.value === '1 KiB'")
	b.reload()
	b.sees(".digest", set)
	b.until("document.querySelector('aside [name=eager_limit]').value === '32 KiB'")

	b.tab("Scenario")
	long := scenario + strings.Repeat(`{"rank": 0, "call": "compute", "time": "1us"}`+"\n", 400)
	for text, problem := range map[string]string{strings.Replace(scenario, `"peer": 0,`, `"peer": 0`, 1): "line 3", long: ""} {
		b.until("document.querySelector('textarea')?.value")
		b.enter("textarea", text)
		b.reload()
		b.until("document.querySelector('textarea')?.value === %q", text)
		b.sees("#problem", problem)
		if saved := b.saved("button", "Save as a file"); saved != text {
			t.Errorf("the saved text is %.300s", saved)
		}
	}
}

// view is all that the page shows, and the values of its controls.
const view = `[document.body.innerText, JSON.stringify(document.querySelector(".workspace:not(.tall) #timeline")?.dataset),
	...[...document.querySelectorAll("input[name], select[name], textarea")].map(e => e.name + "=" + e.value)].join("\n")`

func TestReloadGivesTheSameView(t *testing.T) { inBrowsers(t, testReloadGivesTheSameView) }

func testReloadGivesTheSameView(t *testing.T, b *browser) {
	files := map[string]string{"halo": "halo.rndv", "strided-halo": "07-strided-halo.jsonl", "deadlock": "09-deadlock.jsonl", "window-lock": "12-window-lock.jsonl"}
	rng, open, set := rand.New(rand.NewPCG(uint64(len(t.Name())), 1)), "halo", []string(nil)
	oneOf := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	clickAny := func(selector string) {
		b.eval(nil, "{ const all = document.querySelectorAll(%q); all[%d %% all.length]?.dispatchEvent(new MouseEvent('click', {bubbles: true})); }", selector, rng.IntN(1000))
	}
	actions := []func(){
		func() {
			open, set = oneOf("halo", "strided-halo", "deadlock", "window-lock"), nil
			b.visit("#example=" + open)
		},
		func() {
			set = []string{"eager_limit=" + oneOf("0", "100", "64 KiB")}
			b.enter("aside [name=eager_limit]", strings.TrimPrefix(set[0], "eager_limit="))
			b.sees(".digest", nativeDigest(t, example(t, files[open]), set...))
		},
		func() { clickAny("[role=tab]") },
		func() { clickAny("[role=tab]") },
		func() { clickAny(".timeline .toolbar button, .tabs .end") },
		func() {
			clickAny(".panel button.call:enabled, .finding, #explore, .steps button:not(.primary), .listing button")
		},
		func() { b.press(oneOf("++", "+-", "nnn", "p", "]", "0")) },
		func() { b.enter("[name=ranks]", oneOf("", "0", "1-2", "x")) },
		func() { b.enter("[name=tag]", oneOf("", "0", "1")) },
	}
	b.open(serve(t, contentOf(t, "", nil)) + "#example=" + open)
	b.sees(".digest", "")
	for step := range *walkSteps {
		actions[rng.IntN(len(actions))]()
		b.settle()
		before, address := b.text(view), b.text("location.hash")
		b.open(b.text("location.href"))
		b.sees(".digest", nativeDigest(t, example(t, files[open]), set...))
		b.settle()
		if after := b.text(view); after != before {
			t.Fatalf("step %d, at %s:\n%s", step, address, difference(before, after))
		}
	}
}

func difference(before, after string) string {
	same := 0
	for same < min(len(before), len(after)) && before[same] == after[same] {
		same++
	}
	return fmt.Sprintf("before: %.400q\nafter:  %.400q", before[max(same-60, 0):], after[max(same-60, 0):])
}
