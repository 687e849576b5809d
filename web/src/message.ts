// The selected call: what it matched and why, and its message on the wire.
import { type App, type Panel, recorded } from "./app.ts";
import { type Child, h, hint, saveButton, show, table } from "./dom.ts";
import { sentence, time } from "./format.ts";
import { sequenceDiagram } from "./sequence.ts";
import type { CallEvent, Explanation, Remark, Row } from "./types.ts";

/** A call that the user can jump to. */
export function callLink(app: App, event: CallEvent, why?: string): HTMLElement {
  return h("button", { type: "button", class: "call", disabled: event.index < 0, onclick: () => app.attempt(app.select(event, undefined, true)) },
    h("b", {}, `rank ${event.rank}`), h("code", {}, event.text), h("small", {}, [event.source, why].filter(Boolean).join(" · ")));
}

export function whyText(app: App, shown: Explanation): Child[] {
  const list = (title: string, remarks: Remark[] = []): Child[] =>
    remarks.length > 0 ? [h("h4", {}, title), ...remarks.map((remark) => callLink(app, remark, remark.why))] : [];
  const operation = shown.operations[shown.picked];
  const clock = app.side === recorded ? "" : " on the model";
  const state = shown.returned ? `took ${time(shown.span.to - shown.span.from)}${clock}` : `did not return${clock}`;
  const picker = h("select", { "aria-label": "Operation", onchange: () => app.attempt(app.select(shown.call, shown.picks[picker.selectedIndex])) },
    ...shown.operations.map((op, i) => h("option", { selected: i === shown.picked }, op.posted.text)));
  return [
    h("h3", {}, shown.call.text),
    hint([`Call ${shown.call.index} of rank ${shown.call.rank}`, shown.call.source, state].filter(Boolean).join(" · ")),
    shown.caption && h("p", { class: "caption" }, shown.caption),
    shown.operations.length > 1 && picker,
    operation && h("p", {}, sentence(operation.summary)),
    ...(shown.sequence?.reasons ?? []).map((reason) => h("p", { class: "reason" }, app.side === recorded && "On the model, ", reason)),
    ...list("It matched", operation?.matched && [{ ...operation.matched, why: "" }]),
    ...list("Passed over", operation?.passed_over),
    ...list("Near misses", operation?.near_misses),
    ...list(`It waited for${clock && `,${clock}`}`, shown.waited_for),
  ];
}

export class MessagePanel implements Panel {
  readonly name = "Message";
  readonly element = h("div", { class: "columns message" });

  constructor(private readonly app: App) {}

  refresh(): void {
    const shown = this.app.explanation;
    if (!shown) return void show(this.element, hint("Pick a call or an arrow in the timeline."));
    const fields = h("div", { id: "fields" });
    const decode = (row: Row, element: Element): void => {
      this.element.querySelector(".picked")?.classList.remove("picked");
      element.classList.add("picked");
      show(fields, h("h4", {}, row.name), table([], row.fields));
    };
    const sequence = shown.sequence;
    const diagram = sequence && sequenceDiagram(sequence, "wide", decode);
    show(this.element,
      h("div", { class: "why" }, ...whyText(this.app, shown)),
      h("div", { class: "diagram" }, diagram && this.app.side === recorded && hint("Packets and their times are modeled: a recording has only the calls."),
        diagram ?? hint(this.app.run ? "On the model, this call puts nothing on the wire." : "Run the trace on the model to see its packets.")),
      diagram && h("div", { class: "aside" }, fields, saveButton("message", diagram)));
    const first = sequence?.rows.findIndex((row) => row.kind === "send") ?? -1;
    if (sequence && diagram && first >= 0) decode(sequence.rows[first], diagram.querySelectorAll(".row")[first]);
  }
}
