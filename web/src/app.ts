// What the page is showing. Views listen for changes, and ask the core for what they draw.
import type { Address } from "./address.ts";
import { Cancelled, type CoreClient } from "./core.ts";
import { parseRanks } from "./format.ts";
import type { Explanation, Filter, Model, Overview, Point, Report, Run, Search, Span } from "./types.ts";

export const recorded = 0;
export const modeled = 1;
export const compared = 2;

/** Longer traces are replayed only on request, so that they open at once. */
const replayAtOnce = 200_000;

/** A trace, with the text of the source files that came with it. */
export interface Source { name: string; bytes: Uint8Array; text?: string; files?: Record<string, string> }
export interface Panel { name: string; element: HTMLElement; refresh(): void | Promise<void>; leave?(): void }
export type Change = "trace" | "run" | "selection" | "reveal" | "cursor" | "marks" | "filter" | "tab" | "theme" | "state";

export const modelOf = ({ guide }: Overview): Model => ({ profile: guide?.profile ?? "ib", set: guide?.set ?? [], faults: guide?.faults ?? [], seed: 0 });

export class App {
  /** Every choice of the user's. All else follows from it, and opening a trace replaces it whole. */
  state: Address = {};
  source?: Source;
  overview?: Overview;
  findings?: Report;
  search?: Search;
  run?: Run;
  runError = "";
  explanation?: Explanation;
  /** The modeled time of the step that is shown. */
  cursor?: number;
  /** The calls of the finding that is shown. In a cycle each waits for the next. */
  marks?: { calls: Point[]; cycle: boolean };
  /** What the timeline is to bring into view. */
  revealed?: { span: Span; ranks: number[] };
  onError: (message: string) => void = () => {};

  private readonly listeners = new Map<Change, (() => void)[]>();
  private readonly turns = { open: 0, run: 0, select: 0 };
  /** The core already has the next trace, while the page still shows the last. */
  private opening = false;

  constructor(readonly core: CoreClient) {}

  on(changes: Change[], listener: () => void): void {
    for (const change of changes) this.listeners.set(change, [...(this.listeners.get(change) ?? []), listener]);
  }

  emit(change: Change): void {
    for (const listener of this.listeners.get(change) ?? []) listener();
  }

  set(part: Address, change?: Change): void {
    Object.assign(this.state, part);
    if (change) this.emit(change);
    this.emit("state");
  }

  /** Runs some work, and shows its error unless it was cancelled. */
  attempt(work: void | Promise<unknown>): void {
    Promise.resolve(work).catch((error: Error) => error instanceof Cancelled || this.onError(error.message));
  }

  /** Asks about the open trace. An answer that comes once another is open is dropped. */
  async ask<T>(ask: string, question: object = {}): Promise<T> {
    const source = this.source;
    if (this.opening) throw new Cancelled();
    try {
      return await this.core.view<T>(ask, { side: this.side, ...question });
    } finally {
      // oxlint-disable-next-line no-unsafe-finally
      if (source !== this.source) throw new Cancelled();
    }
  }

  get timed(): boolean {
    return this.overview !== undefined && this.state.witness === undefined && this.overview.span.to > this.overview.span.from;
  }

  get side(): number {
    return this.timed && this.state.time !== "modeled" ? recorded : modeled;
  }

  get model(): Model {
    return this.state.model ?? modelOf(this.overview!);
  }

  /** The ranks that are chosen, or what is wrong with their list. */
  get ranks(): number[] | string {
    const { ranks, present } = this.overview!;
    return this.state.ranks ? parseRanks(this.state.ranks, ranks) : present ?? Array.from({ length: ranks }, (_, rank) => rank);
  }

  get filterProblem(): string {
    const { tag } = this.state;
    if (tag && !/^\d+$/.test(tag)) return `The tag "${tag}" is not a number.`;
    return this.state.ranks && typeof this.ranks === "string" ? this.ranks : "";
  }

  /** The filters that are sound, as the core takes them. */
  get scope(): { filter: Filter; ranks?: number[] } {
    const { tag = "", comm = "", line = "" } = this.state;
    const ranks = this.state.ranks ? this.ranks : "";
    return { filter: { tag: /^\d+$/.test(tag) ? String(Number(tag)) : "", comm, source: line }, ranks: typeof ranks === "string" ? undefined : ranks };
  }

  /** Opens a trace, or its witness. If that cannot be read, the one before stays. */
  async open(given: Source, state: Address): Promise<void> {
    const turn = ++this.turns.open;
    let [source, overview]: [Source, Overview?] = [given];
    try {
      this.opening = true;
      this.core.load(given.bytes);
      if (state.witness !== undefined) source = await this.witnessOf(given, state.witness);
      overview = await this.core.view<Overview>("open");
    } catch (error) {
      if (!(error instanceof Cancelled) && turn === this.turns.open) await this.restore(this.run !== undefined);
      throw error;
    } finally {
      this.opening &&= turn !== this.turns.open;
    }
    if (turn !== this.turns.open) throw new Cancelled();
    Object.assign(this, { state, source, overview, runError: "" });
    this.findings = this.search = this.run = this.explanation = this.cursor = this.marks = undefined;
    this.emit("trace");
    if (overview.kind !== "scenario") this.findings = await this.ask<Report>("findings");
    if (state.searched) await this.explore();
    if (overview.calls <= replayAtOnce || this.side === modeled || state.replayed) return this.replay(this.model);
    if (state.call) await this.select(state.call, state.pick).catch(() => {}); // the address names no call of this trace
    this.emit("run");
  }

  private async witnessOf(source: Source, race: number): Promise<Source> {
    const witness = (await this.core.call<Search>("explore", { inline: true })).result.races[race]?.witness;
    if (!witness) throw new Error(`it has no race ${race + 1}`);
    const bytes = Uint8Array.from(atob(witness), (c) => c.charCodeAt(0));
    this.core.load(bytes);
    return { name: `A witness for ${source.name}`, bytes, files: source.files };
  }

  async explore(): Promise<void> {
    const source = this.source;
    const { result } = await this.core.call<Search>("explore", { inline: true });
    if (source === this.source) this.search = result;
  }

  /** Gives the core back the trace that the page shows. */
  async restore(withRun: boolean): Promise<void> {
    if (!this.source) return;
    this.core.load(this.source.bytes);
    await Promise.all([this.core.view("open"), withRun && this.core.view("run", { model: this.model })]);
    this.opening = false;
    if (!withRun) this.run = undefined;
    this.set(withRun ? {} : { time: undefined, replayed: undefined }, "run");
  }

  /** Runs a model. If that is refused, the last one that worked stays. */
  async replay(model: Model): Promise<void> {
    const turn = ++this.turns.run;
    try {
      const run = await this.ask<Run>("run", { side: modeled, model });
      this.set({ model, step: this.run ? undefined : this.state.step, replayed: this.overview!.calls > replayAtOnce ? 1 : undefined });
      Object.assign(this, { run, runError: "" });
    } catch (error) {
      if (error instanceof Cancelled) throw error;
      this.runError = (error as Error).message;
    }
    if (turn !== this.turns.run) return;
    // The run shows together with its selection, which would otherwise arrive late and undo the user's first step.
    try {
      const first = this.run?.first;
      await this.explain(this.state.call ?? first, this.state.pick).catch((error: Error) => error instanceof Cancelled || this.explain(first));
    } finally {
      this.emit("run");
    }
  }

  private async explain(at: Point | null | undefined, pick?: number): Promise<boolean> {
    const turn = ++this.turns.select;
    const call = at && (this.run || this.side === recorded) ? { rank: at.rank, index: at.index } : undefined;
    const explanation = call && await this.ask<Explanation>("call", { call, pick });
    if (turn !== this.turns.select) return false;
    this.explanation = explanation;
    this.set({ call, pick });
    return true;
  }

  async select(call: Point, pick?: number, reveal = false): Promise<void> {
    const before = JSON.stringify([this.state.call, this.state.pick]);
    if (!(await this.explain(call, pick))) return;
    const isNew = before !== JSON.stringify([this.state.call, pick]);
    this.set(isNew ? { step: undefined, caller: undefined, end: undefined, load: undefined } : {}, "selection");
    if (reveal) this.reveal(this.explanation!.span, [call.rank]);
  }

  reveal(span: Span, ranks: number[]): void {
    this.revealed = { span, ranks };
    this.emit("reveal");
  }

  /** Changes the clock, and keeps the same calls in view. */
  async showSide(side: number): Promise<void> {
    if (side === this.side) return;
    const { window, call } = this.state;
    const ranks = [...(call ? [call.rank] : []), ...(this.scope.ranks ?? this.overview!.present ?? [0]).slice(0, 16)];
    const place = window && await this.ask<Span | null>("same place", { side, window: { ...window, ranks } });
    this.set({ time: side === modeled ? "modeled" : undefined, window: place ?? undefined });
    await this.explain(call, this.state.pick).catch((error: Error) => error instanceof Cancelled || this.explain(undefined));
    this.emit("run");
  }
}
