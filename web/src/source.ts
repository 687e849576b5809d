// The program's source, beside the timeline: the selected call's line and its callers, and the calls of a line.
import type { App } from "./app.ts";
import { button, h, hint, show } from "./dom.ts";
import { counted } from "./format.ts";
import { callLink } from "./message.ts";
import type { Frame, Line, LineCalls } from "./types.ts";

/** How many lines on each side of a call are shown. */
const reach = 300;

const lineOf = ({ source }: Frame): number => Number(source.match(/:(\d+)$/)?.[1] ?? 0);

export class SourcePane {
  readonly element = h("div", { class: "source", "aria-label": "Source" });
  private turn = 0;

  constructor(private readonly app: App) {
    app.on(["trace", "run", "selection", "filter"], () => app.attempt(this.refresh()));
  }

  private textOf(file = ""): string | undefined {
    const files = this.app.source?.files ?? {};
    return [file, file.replace(/.*[/\\]/, "")].filter((name) => Object.hasOwn(files, name)).map((name) => files[name])[0];
  }

  private async refresh(): Promise<void> {
    const { app } = this;
    const [turn, shown] = [++this.turn, app.explanation];
    this.element.hidden = app.overview!.sources.length === 0;
    if (this.element.hidden) return;
    if (!shown) return void show(this.element, hint("Pick a call to see its source."));
    const frames: Frame[] = [shown.call, ...(shown.callers ?? [])];
    // Of a call that a library makes, the first line that the user has.
    const depth = Math.min(app.state.caller ?? Math.max(frames.findIndex(({ file }) => this.textOf(file) !== undefined), 0), frames.length - 1);
    const [lines, calls] = await Promise.all([
      app.ask<Line[]>("lines", { file: frames[depth].file }), app.state.line ? app.ask<LineCalls>("line", { window: app.scope }) : undefined,
    ]);
    if (turn !== this.turn) return;
    const listing = this.listing(frames[depth], lines);
    show(this.element,
      h("div", { class: "frames" }, ...frames.map((frame, i) => button(`${i > 0 ? "from " : ""}${frame.source || "no line"}`,
        () => app.set({ caller: i }, "selection"), { "aria-pressed": String(i === depth), title: frame.function }))),
      listing,
      calls && h("details", {}, h("summary", {}, `${app.state.line} makes ${counted(calls.count, "call")}`), ...calls.first.map((event) => callLink(app, event))));
    const here = listing.querySelector<HTMLElement>(".here");
    if (here) listing.scrollTop = here.offsetTop - listing.clientHeight / 2;
  }

  private listing(frame: Frame, calls: Line[]): HTMLElement {
    const [lines, here] = [this.textOf(frame.file)?.split(/\r?\n/), lineOf(frame)];
    if (!frame.file) return hint("The trace has no line for this call.");
    if (!lines) return hint(`The page does not have ${frame.file}. Drop it together with the trace, or name its folder: replay view --source DIR.`);
    if (here > lines.length) return hint(`${frame.file} has only ${counted(lines.length, "line")} here, so it is not the file that was compiled.`);
    const first = Math.max(here - reach, 1);
    return h("div", { class: "listing" }, ...lines.slice(first - 1, here + reach).map((text, i) => {
      const call = calls.find(({ number }) => number === first + i);
      const cells = [h("span", {}, String(first + i)), h("code", {}, text)];
      const attributes = { class: first + i === here && "here" };
      return call
        ? h("button", { ...attributes, type: "button", "aria-pressed": String(call.source === this.app.state.line), onclick: () => this.app.attempt(this.pick(call)) }, ...cells)
        : h("div", attributes, ...cells);
    }));
  }

  /** Narrows the page to a line's calls, or widens it again. */
  private async pick({ source }: Line): Promise<void> {
    const { app } = this;
    app.set({ line: app.state.line === source ? undefined : source }, "filter");
    if (!app.state.line || app.explanation?.call.source === source) return;
    const [first] = (await app.ask<LineCalls>("line", { window: app.scope })).first;
    if (first) await app.select(first, undefined, true);
  }
}
