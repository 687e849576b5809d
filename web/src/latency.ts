// Modeled latency against size, with each protocol forced in turn, to show where they cross.
import type { App, Panel } from "./app.ts";
import { figure, h, hint, saveButton, show, svg } from "./dom.ts";
import { size, time } from "./format.ts";
import type { Latencies } from "./types.ts";

const dashes = ["", "6 3", "2 3", "10 3 2 3", "12 5"];

function plot({ curves, crossing }: Latencies): SVGSVGElement {
  const [width, height, left, right, top, bottom] = [860, 290, 60, 690, 12, 258];
  const points = curves.flatMap((curve) => curve.points);
  const scale = (values: number[], from: number, to: number): ((value: number) => number) => {
    const [low, high] = [Math.log(Math.min(...values)), Math.log(Math.max(...values))];
    return (value) => from + ((Math.log(value) - low) / (high - low)) * (to - from);
  };
  const x = scale(points.map((p) => p.bytes), left + 10, right);
  const y = scale(points.map((p) => Math.max(p.time, 1)), bottom - 14, top);
  const times = Array.from({ length: 22 }, (_, i) => (i % 2 ? 3 : 1) * 10 ** (i >> 1)).filter((t) => y(t) >= top && y(t) <= bottom);
  const own = curves[0].points;
  return figure(width, height, "Modeled one-way latency against message size",
    ...times.flatMap((t) => [
      svg("line", { class: "lifeline", x1: left, x2: right, y1: y(t), y2: y(t) }),
      svg("text", { class: "faint", x: left - 6, y: y(t) + 4, "text-anchor": "end" }, time(t)),
    ]),
    ...own.filter((_, i) => i % 2 === 0).map((p) => svg("text", { class: "faint", x: x(p.bytes), y: bottom + 18, "text-anchor": "middle" }, size(p.bytes))),
    ...own.flatMap((p, i) => i === 0 || p.protocol === own[i - 1].protocol ? [] : [
      svg("line", { class: "lifeline", x1: x(own[i - 1].bytes), x2: x(own[i - 1].bytes), y1: top, y2: bottom }),
      svg("text", { x: x(own[i - 1].bytes) - 6, y: top + 12 + (i % 2) * 14, "text-anchor": "end" }, `${own[i - 1].protocol}, then ${p.protocol}`),
    ]),
    crossing && svg("circle", { class: "crossing", cx: x(Math.max(crossing.bytes, own[0].bytes)), cy: y(Math.max(crossing.time, 1)), r: 8 }),
    ...curves.map((curve, i) => svg("g", { class: "curve", style: `--swatch: var(--${curve.protocol || "text"})` },
      svg("polyline", { points: curve.points.map((p) => `${x(p.bytes)},${y(Math.max(p.time, 1))}`).join(" "), "stroke-dasharray": dashes[i] }),
      ...(i > 0 ? [] : curve.points.map((p) => svg("circle", { cx: x(p.bytes), cy: y(Math.max(p.time, 1)), r: 3.5 }, svg("title", {}, `${size(p.bytes)}: ${time(p.time)} by ${p.protocol}`)))),
      svg("polyline", { points: `${right + 16},${top + 10 + 22 * i} ${right + 46},${top + 10 + 22 * i}`, "stroke-dasharray": dashes[i] }),
      svg("text", { x: right + 52, y: top + 14 + 22 * i }, curve.protocol ? `always ${curve.protocol}` : "these settings"))));
}

function advice({ curves, crossing }: Latencies): string {
  if (crossing) return `The curves cross at ${crossing.bytes.toLocaleString("en")} bytes: there ${crossing.protocol} first beats eager, in ${time(crossing.time)}.`;
  const eager = curves.find(({ protocol }) => protocol === "eager")?.points.at(-1);
  return eager && curves.length > 2 ? `The curves do not cross: no protocol beats eager up to ${size(eager.bytes)}.` : "These settings leave no two protocols to compare.";
}

export class LatencyPanel implements Panel {
  readonly name = "Latency";
  readonly element = h("div", { class: "columns latency" });
  private drawnFor = "";

  constructor(private readonly app: App) {}

  async refresh(): Promise<void> {
    const { model, run } = this.app;
    if (!run && this.app.runError) {
      this.drawnFor = "";
      return void show(this.element, hint("Mend the model first."));
    }
    if (this.drawnFor === JSON.stringify(model)) return;
    const latencies = await this.app.ask<Latencies>("latency", { model });
    const diagram = plot(latencies);
    this.drawnFor = JSON.stringify(model);
    show(this.element, h("div", { class: "diagram" }, diagram),
      h("div", { class: "aside" }, h("p", { id: "crossing" }, advice(latencies)),
        hint("One way of a ping-pong between ranks 0 and 1 on the model, once connected and registered, and without faults. A curve has only the sizes that went by its protocol."),
        saveButton("latency", diagram)));
  }
}
