// The findings, each with its calls, its wait-for graph and the reasons.
import { type App, type Panel, modeled, recorded } from "./app.ts";
import { arrowhead, button, figure, h, hint, saveButton, show, svg } from "./dom.ts";
import { counted, fromBase64, rankList, sentence } from "./format.ts";
import { callLink, whyText } from "./message.ts";
import type { Finding, Report, Search } from "./types.ts";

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

interface Entry { finding: Finding; side: number; race?: Search["races"][number] }

export class FindingsPanel implements Panel {
  readonly name = "Findings";
  readonly element = h("div", { class: "columns findings" });
  private search?: Search;
  private chosen = 0;

  constructor(private readonly app: App) {
    app.on(["trace"], () => Object.assign(this, { search: undefined, chosen: 0 }));
  }

  /** The trace's own findings, then those that only the model's run has, then the races. */
  get entries(): Entry[] {
    const { app, search } = this;
    const own = app.findings?.findings ?? [];
    const isNew = (f: Finding): boolean => !own.some((g) => g.kind === f.kind && g.message === f.message);
    return [
      ...own.map((finding) => ({ finding, side: app.timed ? recorded : modeled })),
      ...(app.run?.report.findings ?? []).filter(isNew).map((finding) => ({ finding, side: modeled })),
      ...(search?.races ?? []).map((race) => ({ finding: search!.findings[race.finding], side: app.side, race })),
    ];
  }

  private choose(index: number): void {
    const { app } = this;
    const { finding, side } = this.entries[index];
    this.chosen = index;
    if (app.side !== side) app.showSide(side);
    this.refresh();
    if (finding.events.length > 0) app.attempt(app.select(finding.events[0], 0, true));
  }

  private async explore(): Promise<void> {
    this.search = (await this.app.core.call<Search>("explore", { inline: true })).result;
    if (this.search.races.length > 0) this.chosen = this.entries.findIndex((entry) => entry.race);
    this.app.emit("tab");
  }

  private openWitness(race: Search["races"][number]): Promise<void> {
    const { app } = this;
    const model = { ...app.model, set: race.unbuffered ? [...app.model.set, "eager_limit=0"] : app.model.set };
    return app.open({ name: `A witness for ${app.source!.name}`, bytes: fromBase64(race.witness!) }, { model });
  }

  private detail({ finding, race }: Entry): HTMLElement[] {
    const { app } = this;
    const graph = finding.cycle && waitGraph(finding.cycle, finding.behind ?? []);
    const detail = h("div", { class: "detail" },
      h("h3", {}, sentence(finding.message)),
      hint(`Blames the ${finding.blame} · ranks ${rankList(finding.ranks)} · ${counted(finding.count, "time")}`),
      race && button("Open its witness", () => app.attempt(this.openWitness(race)), { class: "primary" }),
      ...callsOf(app, finding),
      ...(finding.notes ?? []).map((note) => h("p", {}, note)),
      finding.rule && h("p", {}, h("b", {}, "Rule "), sentence(`${finding.rule} (MPI 5.0, section ${finding.section})`)),
      finding.help && h("p", {}, h("b", {}, "Try "), sentence(finding.help)));
    const shown = app.explanation;
    const explained = shown && finding.events.some((event) => event.rank === shown.call.rank && event.index === shown.call.index);
    return [detail, h("div", { class: "why" }, graph, graph && saveButton("wait-for", graph), ...(explained ? whyText(app, shown) : []))];
  }

  refresh(): void {
    const { app, entries, search } = this;
    const focused = this.element.contains(document.activeElement);
    const list = h("div", { class: "list" },
      ...entries.map(({ finding, side, race }, i) =>
        h("button", { type: "button", class: "finding", "aria-pressed": String(i === this.chosen), onclick: () => this.choose(i) },
          h("b", { class: finding.severity }, `${finding.severity}: ${finding.kind}`), app.timed && side === modeled && !race && " on the model", h("span", {}, finding.message))),
      ...extentOf(app.findings ?? app.run?.report, entries.length > 0),
      search
        ? hint(`${counted(search.races.length, "race")}. The search is ${search.complete ? "complete" : `not complete: ${search.reason}`}.`)
        : button("Search the other schedules", () => app.attempt(this.explore()), { id: "explore" }));
    show(this.element, list, ...(entries[this.chosen] ? this.detail(entries[this.chosen]) : []));
    if (focused) list.querySelector<HTMLElement>("[aria-pressed=true]")?.focus();
  }
}
