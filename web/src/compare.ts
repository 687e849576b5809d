// Two models side by side, on the selected message.
import { type App, type Panel, compared, modeled } from "./app.ts";
import { h, hint, show } from "./dom.ts";
import { ModelForm } from "./modelform.ts";
import { sequenceDiagram } from "./sequence.ts";
import { runSummary } from "./summary.ts";
import type { Explanation, Model, Run, Settings } from "./types.ts";

export class ComparePanel implements Panel {
  readonly name = "Compare";
  private readonly form: ModelForm;
  private readonly sides = [h("div", {}), h("div", {})];
  readonly element: HTMLElement;
  model: Model = { profile: "ib", set: ["protocol=rget"], faults: [], seed: 0 };
  private run?: Promise<Run>;

  constructor(private readonly app: App, known: Settings) {
    this.form = new ModelForm(app, known, (model) => {
      Object.assign(this, { model, run: undefined });
      app.emit("tab");
    });
    this.element = h("div", { class: "columns compare" }, ...this.sides, h("div", {}, h("h4", {}, "The other model"), this.form.element));
    app.on(["trace"], () => this.form.set(this.model));
    app.on(["trace", "run"], () => (this.run = undefined));
  }

  private async fill(element: HTMLElement, side: number, model: Model, running: Run | Promise<Run>): Promise<void> {
    const { core, selected, pick } = this.app;
    const title = h("h3", {}, [model.profile, ...model.set, ...model.faults].join(" · "));
    try {
      const run = await running;
      const shown = selected && await core.view<Explanation>("call", { side, call: selected, pick }).catch(() => undefined);
      const sequence = shown?.sequence;
      show(element, title, runSummary(run.report), sequence ? sequenceDiagram(sequence) : hint("The selected call puts nothing on the wire in this run."));
    } catch (error) {
      show(element, title, h("p", { class: "error" }, (error as Error).message));
    }
  }

  async refresh(): Promise<void> {
    const { app } = this;
    if (!app.run) return void show(this.sides[0], hint("Run the trace on the model first."));
    this.run ??= app.core.view<Run>("run", { side: compared, model: this.model });
    await Promise.all([this.fill(this.sides[1], compared, this.model, this.run), this.fill(this.sides[0], modeled, app.model, app.run)]);
  }
}
