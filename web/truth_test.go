package web_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

func scenarioAt(text string) string { return "#scenario=" + url.QueryEscape(text) }

func racingPuts(t testing.TB) string {
	text := strings.ReplaceAll(string(example(t, "12-window-lock.jsonl")), `"exclusive"`, `"shared"`)
	return strings.Replace(text, `"count": 4096, "target": 0, "disp": 0`, `"count": 1024, "target": 0, "disp": 512`, 1)
}

const twoThreads = `{"format": "rndv-trace", "version": 2, "ranks": 2}
{"rank": 0, "thread": 1, "call": "recv", "peer": 1, "tag": 1}
{"rank": 0, "thread": 2, "call": "ssend", "peer": 1, "tag": 2}
{"rank": 1, "call": "recv", "peer": 0, "tag": 2}
{"rank": 1, "call": "send", "peer": 0, "tag": 1}
`

const hung = `{"format": "rndv-trace", "ranks": 2, "kind": "recording", "stop": {"reason": "timeout", "still_ns": 3000000000}}
{"rank": 0, "call": "recv", "peer": 1, "returned": false}
{"rank": 1, "call": "recv", "peer": 0, "returned": false}`

func TestPageSaysWhatHappened(t *testing.T) { inBrowsers(t, testPageSaysWhatHappened) }

func testPageSaysWhatHappened(t *testing.T, b *browser) {
	b.open(serve(t, contentOf(t, "", nil)) + "#example=eager-and-rendezvous&tab=Steps&step=10")
	b.sees(".state", "Unexpected messages")
	b.sees(".state td", "RTS, rput")
	b.sees(".card.active h3", "MPI_Iprobe")
	b.enter("[name=tag]", "1")
	b.sees(".event", "bytes=1024")
	b.enter("[name=tag]", "one")
	b.sees("#filter-problem", `The tag "one" is not a number`)
	b.enter("[name=tag]", "")
	b.enter("[name=ranks]", "7")
	b.sees("#filter-problem", "not applied")

	b.visit("#example=portals-overflow&tab=Steps&call=1:1")
	b.sees(".state td", "32 empty blocks")
	b.until("document.querySelectorAll('.state tr').length < 20 && !document.querySelector('[name=ranks]').value")

	b.drop("hung.jsonl", []byte(hung))
	b.sees("#outcome", "deadlock")
	b.lacks("#outcome", "0 ns")
	b.press("n")
	b.sees(".why", "did not return")
	b.sees(".why .call", "which closes a cycle")
	b.drop("late.jsonl", []byte(strings.Replace(hung, `"call": "recv", "peer": 0, "returned": false`, `"call": "send", "peer": "null"`, 1)))
	b.sees("header", "late.jsonl")
	b.press("n")
	b.sees(".why", "Nothing in the trace matches it")
	b.lacks(".why", "cycle")

	recording := example(t, "halo.rndv")
	b.drop("cut.rndv", recording[:len(recording)/2])
	b.sees(".story", "cut off")
	b.lacks("#outcome .good", "")
	b.visit(scenarioAt(strings.TrimSuffix(twoThreads, "}\n")) + "&tab=Findings")
	b.sees(".story", "cut off")
	b.sees(".digest", "")
	b.lacks("#outcome .good, #verdict", "Nothing is wrong")
	b.lacks("#outcome .good", "")

	b.visit("#example=wildcard-race&tab=Findings&searched=1")
	b.click("button", "Open its witness")
	b.sees(".story", "It never ran")
	b.until("document.querySelector('.timeline button').disabled && location.hash.includes('witness=0')")
	b.reload()
	b.sees(".finding", "error: deadlock")
	b.click("a", "Gallery")
	b.visit("#example=wildcard-race&tab=Findings&searched=1")
	b.click("button", "Open its witness")
	b.sees("header", "A witness for")
	b.eval(nil, "{ history.back(); }")
	b.sees("button", "Open its witness")

	b.visit("#example=halo")
	b.sees("#outcome", "These figures are modeled")
	b.sees(".legend", "protocol on the model")
	b.sees(".diagram", "Packets and their times are modeled")

	// Each arrow of an exchange is found by its title, which names the sender.
	b.visit(scenarioAt(`{"format": "rndv-trace", "ranks": 2}
		{"rank": 0, "call": "sendrecv", "peer": 1, "count": 100, "recv_peer": 1, "recv_count": 200}
		{"rank": 1, "call": "sendrecv", "peer": 0, "count": 200, "recv_peer": 0, "recv_count": 100}`))
	b.draws("2 messages")
	for sender, summary := range []string{"100 bytes from rank 0 to rank 1", "200 bytes from rank 1 to rank 0"} {
		b.until(`(canvas => {
			const box = canvas.getBoundingClientRect(), clientY = Math.round(box.top + box.height * 0.48);
			const on = Array.from({length: box.width}, (_, x) => Math.round(box.left) + x).filter(clientX =>
				canvas.dispatchEvent(new PointerEvent("pointermove", {clientX, clientY})) && canvas.title.includes("on the model, call %d:"));
			return on.length && canvas.dispatchEvent(new MouseEvent("click", {clientX: on[on.length >> 1], clientY}));
		})(document.querySelector("#timeline"))`, sender)
		b.sees(".why", fmt.Sprint("Call 0 of rank ", sender))
		b.sees(".why p", summary)
	}

	b.visit("#example=armci-accumulate-and-locks&tab=Traffic")
	b.sees(".traffic", "6 are one-sided")
	b.visit("#example=put-and-fence&tab=Traffic")
	b.sees(".traffic td", "32 KiB")
	b.draws("[1-9] epochs")
	b.visit(scenarioAt(racingPuts(t)) + "&tab=Findings")
	b.sees(".clash", "1,024 bytes")

	for model, curves := range map[string]string{"ib;0;ranks_per_node=2;": "always r3", "portals4;0;;": "always long-"} {
		b.visit("#example=rput-rget-r3&tab=Latency&model=" + url.QueryEscape(model))
		b.sees(".curve", curves)
		b.until(`/cross at [\d,]+ bytes|do not cross.* up to \d/.test(document.querySelector("#crossing").textContent)`)
	}

	short := `{"format": "rndv-trace", "ranks": 2}
		{"rank": 0, "call": "send", "peer": 1, "count": 20, "type": "double"}
		{"rank": 1, "call": "recv", "peer": 0, "type": "vector(64, 1, 8, double)"}`
	b.visit(scenarioAt(short) + "&tab=Datatype")
	b.sees("#end", "receiver's buffer, on rank 1. The message fills only its first 160 B. On the model it took 2 loads")
	b.tab("Scenario")
	b.enter("textarea", strings.Replace(short, "20", "40", 1))
	b.sees(".summary", "320 B")
	b.tab("Datatype")
	b.sees("#end", "its first 320 B. On the model it took 3 loads")

	b.visit("#example=two-rails&tab=Compare")
	b.until("[...document.querySelectorAll('.compare h3')].filter(e => e.textContent === 'ib · rails=2').length === 2")
	b.enter("aside [name=rails]", "3")
	b.until("[...document.querySelectorAll('.compare h3')].filter(e => e.textContent === 'ib · rails=3').length === 2")
	b.until("document.querySelector('.compare .row text').getBoundingClientRect().height >= 11")
}

func TestSourceBesideThePicture(t *testing.T) { inBrowsers(t, testSourceBesideThePicture) }

func testSourceBesideThePicture(t *testing.T, b *browser) {
	b.open(serve(t, contentOf(t, "", nil)))
	b.choose("#chooser", map[string][]byte{"job.rndv": example(t, "head-to-head.rndv")})
	b.sees(".source", "The page does not have")
	b.choose("#chooser", map[string][]byte{"again.rndv": example(t, "head-to-head.rndv"), "head-to-head.c": example(t, "head-to-head.c")})
	b.sees("header", "again.rndv")
	b.tab("Findings")
	b.click(".finding", "unsafe-send")
	b.sees(".listing .here", "MPI_Send(")
	b.click(".listing button", "MPI_Recv(")
	b.sees(".listing .here", "MPI_Recv(")
	b.sees(".source summary", "makes 20 calls")
	b.press("0")
	b.draws("^20 calls")
}

const sentByALibrary = `{"format": "rndv-trace", "version": 2, "ranks": 2}
{"define": "frame", "id": 1, "at": "main.c:3"}
{"define": "frame", "id": 2, "at": "main.c:1", "caller": 1}
{"rank": 0, "call": "send", "peer": 1, "at": "library.c:70", "caller": 2}
{"rank": 1, "call": "recv", "peer": 0}
`

func TestCallersLeadToTheUsersLine(t *testing.T) { inBrowsers(t, testCallersLeadToTheUsersLine) }

func testCallersLeadToTheUsersLine(t *testing.T, b *browser) {
	b.open(serve(t, contentOf(t, "", nil)))
	b.choose("#chooser", map[string][]byte{
		"job.jsonl": []byte(sentByALibrary),
		"main.c":    []byte("void step(void) { library_send(); }\nint main(void) {\n    step();\n}\n"),
	})
	b.sees(".listing .here", "library_send()")
	b.click(".frames button", "from main.c:3")
	b.sees(".listing .here", "step();")
	b.reload()
	b.sees(".listing .here", "step();")
	b.click(".frames button", "library.c:70")
	b.sees(".source", "The page does not have library.c")
}
