// The scenario as text. Each pause in typing keeps it, and runs it again.
import type { Address } from "./address.ts";
import type { App, Panel, Source } from "./app.ts";
import { Cancelled } from "./core.ts";
import { button, h, hint, save, show } from "./dom.ts";
import { forget, keep, newKey, recall } from "./store.ts";

const mostCalls = 3000;
/** A scenario travels in the URL up to this many characters. */
const mostText = 16_000;

export type Visit = (address: Address, source?: Source, isNewEntry?: boolean) => Promise<void>;

export class EditorPanel implements Panel {
  readonly name = "Scenario";
  private readonly text = h("textarea", { "aria-label": "Scenario", spellcheck: "false", wrap: "off", oninput: () => this.edited() });
  private readonly numbers = h("div", { class: "numbers", "aria-hidden": "true" });
  private readonly problem = h("span", { class: "error", role: "status", id: "problem" });
  private readonly toolbar = h("div", { class: "toolbar" }, button("Save as a file", () => save("scenario.jsonl", new Blob([this.text.value]))), this.problem);
  private readonly editor = h("div", { class: "editor" }, this.numbers, this.text);
  readonly element = h("div", { class: "scenario" });
  private timer = 0;
  /** The trace that the text belongs to. */
  private shown?: Source;
  private running?: Source;

  constructor(private readonly app: App, private readonly visit: Visit) {
    this.text.addEventListener("scroll", () => (this.numbers.scrollTop = this.text.scrollTop));
    app.on(["trace"], () => {
      if (app.source === this.running) this.shown = app.source;
      else clearTimeout(this.timer);
    });
  }

  async refresh(): Promise<void> {
    const { source, overview, core, state } = this.app;
    if (source === this.shown) return;
    this.shown = source;
    const draft = state.draft ? await recall(state.draft) : undefined;
    if (overview!.calls > mostCalls && source!.text === undefined) {
      return void show(this.element, hint(`Only traces of up to ${mostCalls} calls can be edited here. Cut this one with replay shrink.`));
    }
    const text = draft ? new TextDecoder().decode(draft.bytes) : source!.text ?? await (await core.call("convert", { format: "jsonl" })).output.text();
    if (source !== this.app.source) return;
    this.text.value = text;
    this.mark(this.damage);
    show(this.element, this.toolbar, this.editor);
    if (draft) await this.run();
  }

  private get damage(): string {
    const damage = this.app.overview?.damage;
    return damage?.line && this.app.source?.text !== undefined ? `line ${damage.line}: the text ends within an object; is its closing brace missing?` : "";
  }

  private mark(message: string): void {
    const wrong = Number(message.match(/^line (\d+)/)?.[1]);
    this.problem.textContent = message;
    show(this.numbers, ...this.text.value.split("\n").map((_, i) => h("div", { class: i + 1 === wrong && "wrong" }, String(i + 1))));
    this.numbers.scrollTop = this.text.scrollTop;
  }

  /** The text is kept at once, and not after the pause, which a reload may come before. */
  private edited(): void {
    const { app } = this;
    app.set({ draft: app.state.draft ?? newKey() });
    app.attempt(keep(app.state.draft!, { name: "A draft of a scenario", bytes: new TextEncoder().encode(this.text.value), isText: true }));
    clearTimeout(this.timer);
    this.timer = setTimeout(() => app.attempt(this.run()), 300);
  }

  private async run(): Promise<void> {
    const { app } = this;
    const [text, before, isOwn] = [this.text.value, app.state, Boolean(app.state.scenario) || (Boolean(app.state.kept) && app.source!.text !== undefined)];
    const source = (this.running = { name: "Scenario", bytes: new TextEncoder().encode(text), text, files: app.source!.files });
    const kept = text.length > mostText ? (isOwn && before.kept) || newKey() : undefined;
    // The draft stays until the text is safe in the new address, and longer if it has been typed on meanwhile.
    const address: Address = { ...before, example: undefined, witness: undefined, searched: undefined, finding: undefined, step: undefined, kept, scenario: kept ? undefined : text };
    try {
      await this.visit(address, source, !isOwn);
    } catch (error) {
      return error instanceof Cancelled ? undefined : this.mark((error as Error).message);
    }
    this.mark(this.damage);
    if (kept) await keep(kept, { name: "Scenario", bytes: source.bytes, isText: true });
    if (app.state !== address || this.text.value !== text || !before.draft) return;
    app.set({ draft: undefined });
    await forget(before.draft);
  }
}
