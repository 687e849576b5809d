// Two models side by side, on the selected message.
import { type App, type Panel, compared, modeled } from "./app.ts";
import { type Child, h, hint, show } from "./dom.ts";
import { ModelForm } from "./modelform.ts";
import { sequenceDiagram } from "./sequence.ts";
import { runSummary } from "./summary.ts";
import type { Explanation, Model, Run, Settings } from "./types.ts";

export class ComparePanel implements Panel {
  readonly name = "Compare";
  private readonly form: ModelForm;
  private readonly sides = [h("div", {}), h("div", {})];
  readonly element: HTMLElement;
  private run?: Promise<Run>;
  private turn = 0;

  constructor(private readonly app: App, known: Settings) {
    this.form = new ModelForm(app, known, (other) => {
      this.run = undefined;
      app.set({ other }, "tab");
    });
    this.element = h("div", { class: "columns compare" }, ...this.sides, h("div", {}, h("h4", {}, "The other model"), this.form.element));
    app.on(["trace", "run"], () => {
      this.run = undefined;
      this.form.set(this.model);
    });
  }

  /** Until it is changed, the other model is the present one. */
  private get model(): Model {
    return this.app.state.other ?? this.app.model;
  }

  private async column(side: number, model: Model, running: Run | Promise<Run>): Promise<Child[]> {
    const { app } = this;
    const title = h("h3", {}, [model.profile, ...model.set, ...model.faults, model.seed > 0 && `seed ${model.seed}`].filter(Boolean).join(" · "));
    try {
      const { report } = await running;
      const { call, pick } = app.state;
      const shown = call && await app.ask<Explanation>("call", { side, call, pick }).catch(() => undefined);
      const none = hint(shown ? "The selected call puts nothing on the wire in this run." : "This run has no selected call.");
      return [title, runSummary(report, app.overview!), shown?.sequence ? sequenceDiagram(shown.sequence, "narrow") : none];
    } catch (error) {
      return [title, h("p", { class: "error" }, (error as Error).message)];
    }
  }

  async refresh(): Promise<void> {
    const { app } = this;
    const turn = ++this.turn;
    const columns = !app.run ? [[hint("Run the trace on the model first.")], []] : await Promise.all([
      this.column(modeled, app.model, app.run),
      this.column(compared, this.model, (this.run ??= app.ask<Run>("run", { side: compared, model: this.model }))),
    ]);
    if (turn === this.turn) this.sides.forEach((side, i) => show(side, ...columns[i]));
  }
}
