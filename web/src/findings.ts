// The findings, each with its calls, its wait-for graph and the reasons.
import { type App, type Panel, modeled, recorded } from "./app.ts";
import { arrowhead, button, figure, h, hint, saveButton, show, svg } from "./dom.ts";
import type { Visit } from "./editor.ts";
import { counted, rankList, sentence } from "./format.ts";
import { callLink, whyText } from "./message.ts";
import type { CallEvent, Finding, Point, Report, Search, Span } from "./types.ts";

function waitGraph(cycle: number[], behind: number[]): SVGSVGElement {
  const most = 10;
  const labels = cycle.length > most ? [...cycle.slice(0, most - 1).map(String), "…"] : cycle.map(String);
  const [radius, node, cx, cy] = [labels.length > 5 ? 88 : 60, 18, 115, labels.length > 5 ? 110 : 82];
  const at = (angle: number): [number, number] => [cx + radius * Math.sin(angle), cy - radius * Math.cos(angle)];
  const turn = (2 * Math.PI) / labels.length;
  const gap = (node + 3) / radius;
  return figure(230, 2 * cy + (behind.length > 0 ? 24 : 4), "Who waits for whom",
    ...labels.flatMap((label, i) => {
      const [[x, y], start, end] = [at(i * turn), at(i * turn + gap), at((i + 1) * turn - gap)];
      return [
        svg("g", { class: "waits" },
          svg("path", { d: `M${start}A${radius} ${radius} 0 ${turn - 2 * gap > Math.PI ? 1 : 0} 1 ${end}` }), arrowhead(...end, (i + 1) * turn - gap - 0.06)),
        svg("circle", { class: "node", cx: x, cy: y, r: node }),
        svg("text", { class: "title", x, y: y + 4, "text-anchor": "middle" }, label),
      ];
    }),
    svg("text", { class: "faint", x: cx, y: cy + 4, "text-anchor": "middle" }, "waits for"),
    behind.length > 0 && svg("text", { x: cx, y: 2 * cy + 16, "text-anchor": "middle" }, `behind them: ${rankList(behind)}`));
}

/** Draws the bytes of a race's two accesses, round one that they share. */
function byteMap(touched: [number, number][][], events: CallEvent[]): SVGSVGElement {
  const [width, margin, pitch, runs] = [300, 8, 40, touched.flat()];
  const [low, high] = [Math.min(...runs.map(([at]) => at)), Math.max(...runs.map(([at, length]) => at + length))];
  const x = (at: number): number => margin + ((at - low) / (high - low)) * (width - 2 * margin);
  const bar = (kind: string, from: number, to: number, y: number, height: number): SVGElement =>
    svg("rect", { class: kind, x: x(from), y, width: Math.max(x(to) - x(from) - 0.5, 1), height }, svg("title", {}, counted(to - from, "byte")));
  const shared = touched[0].flatMap(([a, m]) => touched[1].map(([b, n]) => [Math.max(a, b), Math.min(a + m, b + n)])).filter(([from, to]) => from < to);
  return figure(width, 2 * pitch + 40, "The bytes that each access touches",
    ...touched.flatMap((own, i) => [
      svg("text", { x: margin, y: 14 + i * pitch }, `rank ${events[i].rank}: ${events[i].call}`), bar("node", low, high, 20 + i * pitch, 16),
      ...own.map(([at, length]) => bar("cell", at, at + length, 20 + i * pitch, 16)), ...shared.map(([from, to]) => bar("clash", from, to, 20 + i * pitch, 16)),
    ]),
    svg("text", { class: "faint", x: margin, y: 2 * pitch + 12 }, String(low)),
    svg("text", { class: "faint", x: width - margin, y: 2 * pitch + 12, "text-anchor": "end" }, `+${high}`),
    svg("text", { class: "faint", x: margin, y: 2 * pitch + 30 }, "0 is the byte named. Both touch the red."));
}

/** Says how much of the job a report covers. Only a job that was judged whole has nothing wrong. */
function extentOf(report: Report | undefined, hasFindings: boolean): HTMLElement[] {
  if (!report) return [hint("Not judged yet.")];
  const leftOut = report.left_out ?? [];
  const undecided = (report.undecided ?? []).filter((text) => !leftOut.some(({ what }) => what === text));
  const whole = report.complete && undecided.length === 0;
  if (whole) return hasFindings ? [] : [h("p", { id: "verdict" }, "Nothing is wrong in this run.")];
  return [
    h("p", { id: "verdict" }, h("b", { class: "warning" }, report.verdict === "unfinished" ? "Unfinished. " : "Incomplete. "),
      hasFindings ? "These findings are of the part that was judged." : "There is no finding in the part that was judged."),
    ...(report.notes ?? []).map((note) => h("p", {}, sentence(note))),
    ...leftOut.map(({ what, help }) => hint(`Not judged: ${what}.${help ? ` Next: ${help}.` : ""}`)),
    ...undecided.map((text) => hint(`Not judged: ${text}.`)),
  ];
}

/** A stall's calls stand for groups of ranks. */
function callsOf(app: App, { events, positions }: Finding): HTMLElement[] {
  const states: Record<string, string> = { inside: "in", polling: "polling", after: "outside MPI since", absent: "not recorded" };
  return positions?.flatMap(({ ranks, state, event }) => [
    hint(`${ranks.length > 1 ? "Ranks" : "Rank"} ${rankList(ranks)}: ${states[state]}`), ...(event.index < 0 ? [] : [callLink(app, event)]),
  ]) ?? events.map((event) => callLink(app, event));
}

const pointsOf = ({ events, positions }: Finding): Point[] =>
  (positions?.map(({ event }) => event) ?? events).filter(({ index }) => index >= 0).map(({ rank, index }) => ({ rank, index }));

/** In a cycle each rank stands in its last call. */
function marksOf(finding: Finding): App["marks"] {
  const calls = pointsOf(finding);
  const waiting = (finding.cycle ?? []).flatMap((rank) => calls.filter((call) => call.rank === rank).toSorted((a, b) => b.index - a.index).slice(0, 1));
  return waiting.length > 1 && waiting.length === finding.cycle?.length ? { calls: waiting, cycle: true } : { calls, cycle: false };
}

interface Entry { finding: Finding; side: number; race?: Search["races"][number] }

export class FindingsPanel implements Panel {
  readonly name = "Findings";
  readonly element = h("div", { class: "columns findings" });

  constructor(private readonly app: App, private readonly visit: Visit) {}

  /** The trace's own findings, then those that only the model's run has, then the races. */
  get entries(): Entry[] {
    const { app } = this;
    const { search } = app;
    const own = app.findings?.findings ?? [];
    const isNew = (f: Finding): boolean => !own.some((g) => g.kind === f.kind && g.message === f.message);
    return [
      ...own.map((finding) => ({ finding, side: app.timed ? recorded : modeled })),
      ...(app.run?.report.findings ?? []).filter(isNew).map((finding) => ({ finding, side: modeled })),
      ...(search?.races ?? []).map((race) => ({ finding: search!.findings[race.finding], side: app.side, race })),
    ];
  }

  /** Brings all of a finding's calls into view, past any filter that would hide one. */
  private async choose(index: number): Promise<void> {
    const { app } = this;
    const { finding, side } = this.entries[index];
    const calls = pointsOf(finding);
    const hides = calls.some(({ rank }) => app.scope.ranks?.includes(rank) === false);
    app.set({ finding: index, tag: undefined, comm: undefined, line: undefined, ...(hides && { ranks: undefined, rows: undefined }) }, "filter");
    await app.showSide(side);
    const span = await app.ask<Span | null>("extent", { calls });
    if (!span) return;
    await app.select(calls[0]).catch(() => {}); // this run may stop before it
    app.reveal(span, calls.map(({ rank }) => rank));
  }

  private async explore(): Promise<void> {
    await this.app.explore();
    const race = this.entries.findIndex((entry) => entry.race);
    this.app.set({ searched: 1, ...(race >= 0 && { finding: race }) }, "tab");
  }

  private openWitness(race: Search["races"][number]): Promise<void> {
    const { model, search, state: { example, scenario, kept } } = this.app;
    const set = race.unbuffered ? [...model.set, "eager_limit=0"] : model.set;
    return this.visit({ example, scenario, kept, witness: search!.races.indexOf(race), model: { ...model, set }, tab: this.name });
  }

  leave(): void {
    this.app.marks = undefined;
    this.app.emit("marks");
  }

  private detail({ finding, race }: Entry): HTMLElement[] {
    const { app } = this;
    const graph = finding.cycle ? waitGraph(finding.cycle, finding.behind ?? []) : finding.touched && byteMap(finding.touched, finding.events);
    const detail = h("div", { class: "detail" },
      h("h3", {}, sentence(finding.message)),
      hint(`Blames the ${finding.blame} · ranks ${rankList(finding.ranks)} · ${counted(finding.count, "time")}`),
      race && app.state.witness === undefined && button("Open its witness", () => app.attempt(this.openWitness(race)), { class: "primary" }),
      ...callsOf(app, finding),
      ...(finding.notes ?? []).map((note) => h("p", {}, note)),
      finding.rule && h("p", {}, h("b", {}, "Rule "), sentence(`${finding.rule} (MPI 5.0, section ${finding.section})`)),
      finding.help && h("p", {}, h("b", {}, "Try "), sentence(finding.help)));
    const shown = app.explanation;
    const explained = shown && finding.events.some((event) => event.rank === shown.call.rank && event.index === shown.call.index);
    return [detail, h("div", { class: "why" }, graph, graph && saveButton(finding.kind, graph), ...(explained ? whyText(app, shown) : []))];
  }

  refresh(): void {
    const { app, entries } = this;
    const [search, chosen] = [app.search, Math.min(app.state.finding ?? 0, entries.length - 1)];
    app.marks = entries[chosen]?.side === app.side ? marksOf(entries[chosen].finding) : undefined;
    app.emit("marks");
    const focused = this.element.contains(document.activeElement);
    const list = h("div", { class: "list" },
      ...entries.map(({ finding, side, race }, i) =>
        h("button", { type: "button", class: "finding", "aria-pressed": String(i === chosen), onclick: () => app.attempt(this.choose(i)) },
          h("b", { class: finding.severity }, `${finding.severity}: ${finding.kind}`), app.timed && side === modeled && !race && " on the model", h("span", {}, finding.message))),
      ...extentOf(app.findings ?? app.run?.report, entries.length > 0),
      search
        ? hint(`${counted(search.races.length, "race")}. The search is ${search.complete ? "complete" : `not complete: ${search.reason}`}.`)
        : button("Search the other schedules", () => app.attempt(this.explore()), { id: "explore" }));
    show(this.element, list, ...(entries[chosen] ? this.detail(entries[chosen]) : []));
    if (focused) list.querySelector<HTMLElement>("[aria-pressed=true]")?.focus();
  }
}
