// The timeline: what is in its window, and how the user moves that.
import { type App, modeled, recorded } from "./app.ts";
import { Painter, type Frame, axisHeight, densityImage, fit, gutter } from "./canvas.ts";
import { button, color, h, show } from "./dom.ts";
import { Filters } from "./filters.ts";
import { clamp, time } from "./format.ts";
import { SourcePane } from "./source.ts";
import type { Filter, Picture, Point, Span } from "./types.ts";

const keys = "Arrows pan, + and - zoom, [ and ] zoom the ranks, n and p go to the next and previous call, 0 shows all";

const rounded = (value: number): number => Number(value.toFixed(2));

export class Timeline {
  private readonly canvas = h("canvas", { id: "timeline", tabindex: 0, role: "img", "aria-label": `Timeline. ${keys}` });
  private readonly minimap = h("canvas", { id: "minimap", "aria-hidden": "true" });
  private readonly clocks = h("div", { class: "segmented", role: "group", "aria-label": "Time" });
  private readonly legend = h("div", { class: "legend" });
  readonly element: HTMLElement;

  private readonly painter = new Painter(this.canvas);
  private whole: Span = { from: 0, to: 1 };
  private chosen: number[] = [];
  private ranks: number[] = [];
  private filter: Filter = { tag: "", comm: "", source: "" };
  private frame?: Frame;
  private outline?: HTMLCanvasElement;
  private asking = false;
  private stale = false;
  private drawing = false;
  /** Presses of n and p take turns, since each starts from where the last one ended. */
  private presses = Promise.resolve();

  constructor(private readonly app: App) {
    const filters = new Filters(app);
    const zooming = h("div", { class: "segmented end" },
      button("−", () => this.zoom(2), { "aria-label": "Zoom out" }), button("+", () => this.zoom(0.5), { "aria-label": "Zoom in" }),
      button("All", () => this.showAll()), button("Selection", () => app.explanation && app.reveal(app.explanation.span, [app.explanation.call.rank])));
    this.element = h("section", { class: "timeline" }, h("div", { class: "toolbar" }, this.clocks, filters.element, zooming), filters.problem,
      h("div", { class: "beside" }, h("div", { class: "plot" }, h("div", { class: "stage" }, this.canvas), this.minimap), new SourcePane(app).element), this.legend);
    app.on(["trace"], () => (this.frame = this.outline = undefined));
    app.on(["trace", "run"], () => this.reload());
    app.on(["filter"], () => this.refilter());
    app.on(["selection", "marks"], () => this.draw());
    app.on(["cursor"], () => this.follow());
    app.on(["reveal"], () => this.reveal());
    app.on(["theme"], () => {
      this.painter.forgetColors();
      this.refilter();
    });
    new ResizeObserver(() => this.resize()).observe(this.canvas.parentElement!);
    this.listenToPointer();
    this.canvas.addEventListener("keydown", (event) => this.press(event));
  }

  /** The part of the chosen ranks that is shown. */
  private get rows(): Span {
    const { from = 0, to = Infinity } = this.app.state.rows ?? {};
    const count = clamp(to - from, Math.min(2, this.chosen.length), this.chosen.length);
    return { from: clamp(from, 0, this.chosen.length - count), to: clamp(from, 0, this.chosen.length - count) + count };
  }

  private get ready(): boolean {
    return this.app.overview !== undefined && (this.app.side === recorded || this.app.run !== undefined) && this.painter.width > gutter;
  }

  private reload(): void {
    const { app } = this;
    const clock = (name: string, side: number, usable: boolean): HTMLElement =>
      button(name, () => app.attempt(app.showSide(side)), { "aria-pressed": String(app.side === side), disabled: !usable });
    show(this.clocks, clock(app.timed && app.overview!.kind === "simulation" ? "As saved" : "Recorded", recorded, app.timed), clock("Modeled", modeled, app.run !== undefined));
    const swatch = (shape: string) => (name: string): HTMLElement => h("span", { class: shape, style: `--swatch: var(--${name})` }, name);
    const protocols = Object.keys(app.run?.report.protocols ?? {});
    show(this.legend, h("span", { class: "dense" }, "Shade is the share of time in MPI. Click or zoom in to see calls and messages."),
      ...["send", "receive", "wait", "collective", "stuck"].map(swatch("box")),
      protocols.length > 0 && app.side === recorded && h("span", { class: "stroke modeled" }, "protocol on the model:"),
      ...protocols.map(swatch("stroke")), h("span", { class: "end", title: keys }, "Scroll to zoom, with Shift for ranks; drag to pan"));
    const span = (app.side === recorded ? app.overview?.span : app.run?.span) ?? { from: 0, to: 0 };
    const margin = Math.max((span.to - span.from) * 0.02, 1);
    const whole = { from: span.from - margin / 2, to: span.to + margin * 3 };
    if (whole.from !== this.whole.from || whole.to !== this.whole.to) this.frame = undefined;
    this.whole = whole;
    this.refilter();
  }

  private resize(): void {
    const stage = this.canvas.parentElement!;
    Object.assign(this.painter, { width: stage.clientWidth, height: stage.clientHeight });
    this.refilter();
  }

  /** Where there are more ranks than rows of pixels, every so many stand for the rest. */
  private sample(ranks: number[], most: number): number[] {
    const every = Math.ceil(ranks.length / Math.max(most, 1));
    return every <= 1 ? ranks : Array.from({ length: Math.ceil(ranks.length / every) }, (_, row) => ranks[row * every]);
  }

  private refilter(): void {
    if (!this.app.overview) return;
    const { present, ranks: all } = this.app.overview;
    const { filter, ranks: chosen } = this.app.scope;
    this.filter = filter;
    this.chosen = chosen ?? present ?? Array.from({ length: all }, (_, rank) => rank);
    this.apply();
    if (!this.ready) return;
    const ranks = this.sample(this.chosen, 16);
    this.app.attempt(this.ask(this.whole, ranks, true).then((picture) => {
      this.outline = densityImage(picture, ranks.length);
      this.draw();
    }));
  }

  private ask(span: Span, ranks: number[], density: boolean): Promise<Picture> {
    const columns = Math.ceil((this.painter.width - gutter) / (ranks.length > 64 ? 3 : 1));
    return this.app.ask<Picture>("window", { window: { ...span, ranks, columns, filter: this.filter, density } });
  }

  private fitted(span: Span): Span {
    const width = clamp(span.to - span.from, Math.min(50, this.whole.to - this.whole.from), this.whole.to - this.whole.from);
    const from = clamp(span.from, this.whole.from, this.whole.to - width);
    return { from, to: from + width };
  }

  private move(span: Span): void {
    const { from, to } = this.fitted(span);
    const isAll = to - from >= (this.whole.to - this.whole.from) * 0.9999;
    this.app.set({ window: isAll ? undefined : { from: rounded(from), to: rounded(to) } });
    this.apply();
  }

  /** Shows the window and the rows that the state has. */
  private apply(): void {
    this.painter.window = this.fitted(this.app.state.window ?? this.whole);
    this.ranks = this.sample(this.chosen.slice(Math.round(this.rows.from), Math.round(this.rows.to)), this.painter.height - axisHeight);
    this.painter.setRanks(this.ranks);
    this.draw();
    this.stale = true;
    if (!this.asking) this.app.attempt(this.fetch());
  }

  /** Keeps one question under way at a time, always about the latest window. */
  private async fetch(): Promise<void> {
    this.asking = true;
    try {
      while (this.stale && this.ready) {
        this.stale = false;
        const [span, ranks] = [this.painter.window, this.ranks];
        const picture = await this.ask(span, ranks, false);
        this.frame = { ...span, picture, ranks, density: densityImage(picture, ranks.length) };
        this.draw();
      }
    } finally {
      this.asking = false;
    }
  }

  private draw(): void {
    if (this.drawing) return;
    this.drawing = true;
    requestAnimationFrame(() => {
      this.drawing = false;
      const { painter, app, frame } = this;
      if (painter.width <= gutter) return;
      painter.draw(frame, { selected: app.state.call, cursor: app.side === modeled ? app.cursor : undefined, marks: app.marks });
      const picture = frame?.picture;
      this.canvas.dataset.shows = !picture ? "" : picture.density ? "density" : `${picture.calls.length} calls, ${picture.arrows.length} messages, ${picture.packets.length} packets, ${picture.epochs.length} epochs`;
      this.canvas.dataset.window = `${Math.round(painter.window.from)} to ${Math.round(painter.window.to)} of ranks ${this.ranks[0]} to ${this.ranks.at(-1)}`;
      const [width, height] = [painter.width - gutter, 20];
      const pen = fit(this.minimap, width, height);
      if (this.outline) pen.drawImage(this.outline, 0, 3, width, height - 6);
      const [left, right] = [painter.window.from, painter.window.to].map((at) => ((at - this.whole.from) / (this.whole.to - this.whole.from)) * width);
      pen.strokeStyle = color("accent");
      pen.lineWidth = 2;
      pen.strokeRect(left + 1, 1, Math.max(right - left - 2, 2), height - 2);
    });
  }

  private showAll(): void {
    this.app.set({ rows: undefined });
    this.move(this.whole);
  }

  private zoom(factor: number, around = (this.painter.window.from + this.painter.window.to) / 2): void {
    const { from, to } = this.painter.window;
    this.move({ from: around - (around - from) * factor, to: around + (to - around) * factor });
  }

  private centerOn(moment: number, width = this.painter.window.to - this.painter.window.from): void {
    this.move({ from: moment - width / 2, to: moment + width / 2 });
  }

  private pan(share: number, rows: number): void {
    const { from, to } = this.painter.window;
    this.setRows(this.rows.from + rows, this.rows.to - this.rows.from);
    this.move({ from: from + (to - from) * share, to: to + (to - from) * share });
  }

  private setRows(from: number, count: number): void {
    count = clamp(count, Math.min(2, this.chosen.length), this.chosen.length);
    from = clamp(from, 0, this.chosen.length - count);
    this.app.set({ rows: count < this.chosen.length ? { from: rounded(from), to: rounded(from + count) } : undefined });
  }

  private zoomRanks(factor: number, share = 0.5): void {
    const count = this.rows.to - this.rows.from;
    this.setRows(this.rows.from + count * share * (1 - factor), count * factor);
    this.move(this.painter.window);
  }

  private follow(): void {
    const { cursor, side } = this.app;
    const { from, to } = this.painter.window;
    if (cursor !== undefined && side === modeled && (cursor < from || cursor > to)) this.centerOn(cursor);
    this.draw();
  }

  private reveal(): void {
    const { span, ranks } = this.app.revealed!;
    const rows = ranks.map((rank) => this.chosen.indexOf(rank)).filter((row) => row >= 0);
    const [first, last] = [Math.min(...rows), Math.max(...rows)];
    if (rows.length > 0 && (this.painter.lane < 14 || first < this.rows.from || last >= this.rows.to)) {
      const count = Math.max(last - first + 1, 8);
      this.setRows(first - Math.floor((count - (last - first + 1)) / 2), count);
    }
    this.centerOn((span.from + span.to) / 2, Math.max((span.to - span.from) * (ranks.length > 1 ? 1.3 : 3), 8000));
  }

  private listenToPointer(): void {
    const { canvas, painter, app } = this;
    let dragged = 0;
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const factor = Math.exp(clamp(event.deltaY || event.deltaX, -200, 200) / 400);
      if (event.shiftKey) this.zoomRanks(factor, event.offsetY / painter.height);
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX / painter.width, 0);
      else this.zoom(factor, painter.moment(event.offsetX));
    }, { passive: false });
    canvas.addEventListener("pointerdown", () => (dragged = 0));
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons === 1) {
        dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
        return this.pan(-event.movementX / (painter.width - gutter), (-event.movementY / painter.height) * (this.rows.to - this.rows.from));
      }
      const item = painter.hit(this.frame, event.offsetX, event.offsetY);
      canvas.style.cursor = item ? "pointer" : "grab";
      canvas.title = item ? `${"name" in item ? item.name : `${item.protocol} on the model`}, call ${item.rank}:${item.index}, ${time(item.to - item.from)}` : "";
    });
    canvas.addEventListener("click", (event) => {
      const item = painter.hit(this.frame, event.offsetX, event.offsetY);
      if (dragged < 4 && item) app.attempt(app.select(item, "pick" in item ? item.pick : undefined));
      else if (dragged < 4 && this.frame?.density) this.zoom(0.1, painter.moment(event.offsetX));
    });
    const jump = (event: PointerEvent): void => {
      if (event.buttons === 1) this.centerOn(this.whole.from + (event.offsetX / this.minimap.clientWidth) * (this.whole.to - this.whole.from));
    };
    this.minimap.addEventListener("pointerdown", jump);
    this.minimap.addEventListener("pointermove", jump);
  }

  /** Goes to the next call that the filters let through, and keeps the zoom. */
  private async selectNext(by: number): Promise<void> {
    const { app } = this;
    const from = app.state.call && this.chosen.includes(app.state.call.rank) ? app.state.call : { rank: this.ranks[0], index: -1 };
    const call = await app.ask<Point | null>("next", { call: from, by, window: app.scope });
    if (!call) return;
    await app.select(call);
    const [{ span }, window] = [app.explanation!, this.painter.window];
    if (!this.ranks.includes(call.rank) || this.frame?.density) app.reveal(span, [call.rank]);
    else if (span.to < window.from || span.from > window.to) this.centerOn(span.from);
  }

  private press(event: KeyboardEvent): void {
    const { app } = this;
    const rows = Math.ceil((this.rows.to - this.rows.from) / 4);
    const next = (by: number): void => {
      this.presses = this.presses.then(() => this.selectNext(by)).catch((error: Error) => app.attempt(Promise.reject(error)));
    };
    const actions: Record<string, () => void> = {
      ArrowLeft: () => this.pan(-0.15, 0), ArrowRight: () => this.pan(0.15, 0), ArrowUp: () => this.pan(0, -rows), ArrowDown: () => this.pan(0, rows),
      "+": () => this.zoom(0.6), "=": () => this.zoom(0.6), "-": () => this.zoom(1 / 0.6), "]": () => this.zoomRanks(0.5), "[": () => this.zoomRanks(2),
      "0": () => this.showAll(), n: () => next(1), p: () => next(-1),
    };
    if (!(event.key in actions) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  }
}
