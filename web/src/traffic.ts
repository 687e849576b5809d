// Who sends how much to whom.
import { type App, type Panel, recorded } from "./app.ts";
import { figure, h, hint, labelled, saveButton, select, show, svg, table } from "./dom.ts";
import { counted, size } from "./format.ts";
import type { Traffic } from "./types.ts";

export class TrafficPanel implements Panel {
  readonly name = "Traffic";
  readonly element = h("div", { class: "columns traffic" });
  private readonly measure = select(["bytes", "messages"], { name: "shade", onchange: () => this.app.set({ shade: this.measure.value }, "tab") });

  constructor(private readonly app: App) {}

  async refresh(): Promise<void> {
    const traffic = await this.app.ask<Traffic>("traffic", { side: recorded, window: this.app.scope });
    this.measure.value = this.app.state.shade === "messages" ? "messages" : "bytes";
    const values = this.measure.value === "bytes" ? traffic.bytes : traffic.messages;
    const [side, margin] = [250, 40];
    const cell = side / traffic.size;
    const name = (n: number): string => (traffic.group > 1 ? `${n * traffic.group}-${(n + 1) * traffic.group - 1}` : String(n));
    const pairs = values.map((value, i) => ({ value, i, from: Math.floor(i / traffic.size), to: i % traffic.size }))
      .filter(({ i }) => traffic.messages[i] > 0).toSorted((a, b) => b.value - a.value);
    if (pairs.length === 0) return void show(this.element, hint("No message or one-sided access passes the filters. Collectives are not counted."));
    const words = ({ from, to, i }: (typeof pairs)[number]): string[] => [`${name(from)} → ${name(to)}`, counted(traffic.messages[i], "message"), size(traffic.bytes[i])];
    const every = 2 ** Math.max(0, Math.ceil(Math.log2(28 / cell)));
    const ticks = Array.from({ length: Math.ceil(traffic.size / every) }, (_, n) => n * every);
    const diagram = figure(side + margin + 14, side + margin + 4, "Traffic from each rank to each other",
      svg("rect", { class: "node", x: margin, y: margin, width: side, height: side }),
      ...pairs.map((pair) => svg("rect", {
        class: "cell", x: margin + pair.to * cell, y: margin + pair.from * cell, width: Math.max(cell, 1.5), height: Math.max(cell, 1.5),
        opacity: 0.15 + 0.85 * Math.sqrt(pair.value / (pairs[0].value || 1)),
      }, svg("title", {}, words(pair).join(", ")))),
      ...ticks.flatMap((n) => [
        svg("text", { class: "faint", x: margin + (n + 0.5) * cell, y: margin - 6, "text-anchor": "middle" }, String(n * traffic.group)),
        svg("text", { class: "faint", x: margin - 5, y: margin + (n + 0.5) * cell + 4, "text-anchor": "end" }, String(n * traffic.group)),
      ]),
      svg("text", { x: margin, y: 14 }, "Senders down, receivers across"));
    show(this.element, h("div", { class: "diagram" }, diagram),
      h("div", {}, h("div", { class: "toolbar" }, labelled("Shade by", this.measure), saveButton("traffic", diagram)),
        hint(`${traffic.one_sided > 0 ? `Of these, ${traffic.one_sided.toLocaleString("en")} are one-sided; a get counts from its target. ` : ""}Collectives are not counted.`),
        table([`the busiest of ${counted(pairs.length, "pair")}`, "", ""], pairs.slice(0, 10).map(words))));
  }
}
