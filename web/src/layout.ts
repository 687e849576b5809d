// A datatype: its bytes in memory, the packed stream, and the IOV loads that fill it.
import type { App, Panel } from "./app.ts";
import { figure, h, hint, labelled, saveButton, show, svg, table } from "./dom.ts";
import { clamp, counted, size } from "./format.ts";
import type { Buffer, Layout } from "./types.ts";

function layoutDiagram(layout: Layout, current: number): SVGSVGElement {
  const [width, margin, memoryY, packedY, bar] = [760, 8, 22, 132, 28];
  const segments = layout.loads.flatMap((load, number) => load.map(([offset, length]) => ({ offset, length, number })));
  const low = Math.min(...segments.map((s) => s.offset));
  const high = Math.max(...segments.map((s) => s.offset + s.length));
  const [inMemory, inStream] = [high - low, layout.size - layout.rest].map((bytes) => (width - 2 * margin) / bytes);
  let packed = 0;
  const shapes = segments.map(({ offset, length, number }) => {
    const [m, p] = [margin + (offset - low) * inMemory, margin + packed * inStream];
    const [mw, pw] = [Math.max(length * inMemory, 1), Math.max(length * inStream - 1, 1)];
    packed += length;
    return svg("g", { class: number < current ? "filled" : number === current ? "filling" : "unfilled" },
      svg("title", {}, `${length} bytes at ${offset}`),
      svg("rect", { x: m, y: memoryY, width: mw, height: bar }), svg("rect", { x: p, y: packedY, width: pw, height: bar }),
      number === current && svg("path", { d: `M${m} ${memoryY + bar}h${mw}L${p + pw} ${packedY}h${-pw}z` }));
  });
  const caption = (y: number, left: string, right: string): SVGElement[] =>
    [svg("text", { x: margin, y }, left), svg("text", { class: "faint", x: width - margin, y, "text-anchor": "end" }, right)];
  return figure(width, 184, "Bytes in memory and in the packed stream",
    svg("rect", { class: "node", x: margin, y: memoryY, width: width - 2 * margin, height: bar }), ...shapes,
    ...caption(14, "In memory", `offsets ${low} to ${high}`), ...caption(178, "Packed, as on the wire", `0 to ${layout.size - layout.rest}`));
}

const anyType = "a type of my own";

/** What the run on the model did with one end of its message. */
function storyOf({ end, rank, contiguous, loads, bytes }: Buffer): string {
  const part = bytes === undefined ? "" : ` The message fills only its first ${size(bytes)}.`;
  const whose = `This is the ${end}'s buffer, on rank ${rank}.${part}`;
  if (contiguous) return `${whose} It is one run of bytes, and needs no IOV.`;
  if (end !== "receiver") return `${whose} Its runs go on the wire in this order.`;
  if (loads === undefined) return `${whose} The message has not been replayed on the model.`;
  return `${whose} On the model it ${loads > 0 ? `took ${counted(loads, "load")} of the IOV` : "was filled without a load of the IOV"}.`;
}

export class LayoutPanel implements Panel {
  readonly name = "Datatype";
  private readonly edited = (): void => this.app.set({
    end: anyType, type: this.type.value, count: Math.max(Math.floor(Number(this.count.value)), 0), entries: clamp(Math.floor(Number(this.entries.value)), 1, 256),
  }, "tab");
  private readonly end = h("select", { name: "end", onchange: () => this.app.set({ end: this.end.value, load: undefined }, "tab") });
  private readonly type = h("input", { name: "type", size: 36, spellcheck: "false", oninput: this.edited });
  private readonly count = h("input", { type: "number", name: "count", min: 0, oninput: this.edited });
  private readonly entries = h("input", { type: "number", name: "entries", min: 1, max: 256, oninput: this.edited });
  private readonly load = h("input", { type: "range", name: "load", min: 0, oninput: () => this.app.set({ load: this.load.valueAsNumber }, "tab") });
  private readonly iov = h("span", { class: "filters" }, labelled("IOV entries", this.entries), labelled("Load", this.load));
  private readonly body = h("div", { class: "columns layout" });
  readonly element = h("div", {},
    h("div", { class: "toolbar" }, labelled("Show", this.end), labelled("Type", this.type), labelled("Count", this.count), this.iov), this.body);
  private turn = 0;

  constructor(private readonly app: App) {}

  async refresh(): Promise<void> {
    const { state, explanation } = this.app;
    const [turn, buffers] = [++this.turn, explanation?.buffers ?? []];
    // Unless one is chosen, it is the end that has gaps.
    const buffer = state.end === anyType ? undefined
      : buffers.find(({ end }) => end === state.end) ?? buffers.findLast(({ contiguous }) => !contiguous) ?? buffers.at(-1);
    const request = buffer ?? { type: state.type ?? "vector(3, 2, -4, double)", count: state.count ?? 1, entries: state.entries ?? 16 };
    show(this.end, ...[...buffers.map(({ end }) => end), anyType].map((end) => h("option", { selected: end === (buffer?.end ?? anyType) }, end)));
    for (const [input, value] of [[this.type, request.type], [this.count, request.count], [this.entries, request.entries]] as const) {
      if (input !== document.activeElement || buffer) input.value = String(value);
    }
    this.iov.hidden = buffer !== undefined && !buffer.loads;
    try {
      const layout = await this.app.ask<Layout>("layout", { layout: { type: request.type, count: request.count, entries: request.entries, bytes: buffer?.bytes } });
      if (turn === this.turn) this.render(layout, buffer);
    } catch (error) {
      if (turn === this.turn) show(this.body, h("p", { class: "error" }, (error as Error).message));
    }
  }

  private render(layout: Layout, buffer: Buffer | undefined): void {
    if (layout.loads.length === 0) return void show(this.body, hint("This buffer holds no data."));
    this.load.max = String(layout.loads.length - 1);
    const current = (this.load.valueAsNumber = this.iov.hidden ? 0 : Math.min(this.app.state.load ?? 0, layout.loads.length - 1));
    const diagram = layoutDiagram(layout, current);
    show(this.body,
      h("div", { class: "diagram" }, h("p", { id: "end" }, buffer ? storyOf(buffer) : "This type is not taken from the run."), diagram,
        table([], [["size", size(layout.size)], ["one item", `lb ${layout.lb}, extent ${layout.extent}`], ["signature", layout.signature], ["normal form", layout.normal_form]]),
        layout.rest > 0 && hint(`The last ${size(layout.rest)} are not drawn.`)),
      h("div", { class: "aside" }, h("h4", {}, this.iov.hidden ? "Runs" : `IOV load ${current + 1} of ${buffer?.loads ?? layout.loads.length}${layout.rest > 0 && !buffer ? " shown" : ""}`),
        table(["offset", "length"], layout.loads[current].map((entry) => entry.map(String))), saveButton("datatype", diagram)));
  }
}
