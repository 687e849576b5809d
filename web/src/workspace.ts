// The screen for an open trace: the model at the side, the timeline, and the panels under it.
import type { App, Panel } from "./app.ts";
import { ComparePanel } from "./compare.ts";
import { button, h, hint, show } from "./dom.ts";
import { EditorPanel, type Visit } from "./editor.ts";
import { FindingsPanel } from "./findings.ts";
import { clamp, sentence } from "./format.ts";
import { LatencyPanel } from "./latency.ts";
import { LayoutPanel } from "./layout.ts";
import { MessagePanel } from "./message.ts";
import { ModelForm } from "./modelform.ts";
import { StepsPanel } from "./steps.ts";
import { runSummary } from "./summary.ts";
import { Timeline } from "./timeline.ts";
import { TrafficPanel } from "./traffic.ts";
import type { Settings } from "./types.ts";

export class Workspace {
  readonly element: HTMLElement;
  private readonly findings: FindingsPanel;
  private readonly panels: Panel[];
  private readonly tabs: HTMLButtonElement[];
  private readonly body = h("div", { class: "panel", role: "tabpanel" });
  private readonly story = h("p", { class: "story" });
  private readonly outcome = h("div", { id: "outcome", "aria-live": "polite" });
  private current?: Panel;

  constructor(private readonly app: App, known: Settings, visit: Visit) {
    const timeline = new Timeline(app);
    this.findings = new FindingsPanel(app, visit);
    this.panels = [
      new MessagePanel(app), new StepsPanel(app), this.findings, new LayoutPanel(app),
      new TrafficPanel(app), new ComparePanel(app, known), new LatencyPanel(app), new EditorPanel(app, visit),
    ];
    this.tabs = this.panels.map(({ name }) => button(name, () => app.set({ tab: name }, "tab"), { role: "tab", id: `tab-${name}` }));
    const form = new ModelForm(app, known, (model) => app.attempt(app.replay(model)));
    const taller = button("Taller", () => app.set({ tall: app.state.tall ? undefined : 1 }, "tab"), { class: "end" });
    this.element = h("main", { class: "workspace" },
      h("aside", {}, h("h2", {}, "Model"), form.element, this.outcome),
      h("div", { class: "views" }, this.story, timeline.element,
        h("div", { class: "tabs" }, h("div", { role: "tablist", onkeydown: (event: KeyboardEvent) => this.press(event) }, ...this.tabs), taller), this.body));
    app.on(["trace"], () => {
      form.set(app.model);
      this.element.style.setProperty("--lanes", `${clamp(app.overview!.present?.length ?? app.overview!.ranks, app.overview!.sources.length > 0 ? 3 : 1, 4)}`);
      this.showStory();
    });
    app.on(["trace", "run"], () => this.showOutcome());
    app.on(["trace", "tab"], () => (taller.ariaPressed = String(this.element.classList.toggle("tall", Boolean(app.state.tall)))));
    app.on(["trace", "run", "selection", "filter", "tab"], () => this.showPanel());
  }

  private showStory(): void {
    const { guide, damage } = this.app.overview!;
    const witness = "These are the same calls in another order that the standard allows. It never ran, so its times are the model's.";
    show(this.story,
      damage && h("b", { class: "error" }, `${sentence(`${damage.cause} at ${damage.line ? `line ${damage.line}` : `byte ${damage.offset}`}`)} Every whole call before that is shown. `),
      this.app.state.witness === undefined ? guide?.text : witness);
  }

  private showOutcome(): void {
    const { app } = this;
    show(this.outcome,
      app.runError && h("p", { class: "error" }, app.runError),
      app.run ? runSummary(app.run.report, app.overview!) : button("Run on the model", () => app.attempt(app.replay(app.model)), { class: "primary" }),
      app.run && app.runError && hint("These figures are of the last run that worked."));
  }

  private showPanel(): void {
    const panel = this.panels.find(({ name }) => name === this.app.state.tab) ?? this.panels[0];
    const found = this.findings.entries.map((entry) => entry.finding);
    this.panels.forEach((other, i) => {
      const grave = found.some((finding) => finding.severity === "error");
      show(this.tabs[i], other.name, other === this.findings && found.length > 0 && h("span", { class: grave ? "badge grave" : "badge" }, String(found.length)),
        other === this.findings && found.length === 0 && this.app.findings?.complete === false && h("span", { class: "badge", title: "Not all was judged" }, "?"));
      this.tabs[i].setAttribute("aria-selected", String(other === panel));
      this.tabs[i].tabIndex = other === panel ? 0 : -1;
    });
    if (panel !== this.current) {
      this.current?.leave?.();
      this.current = panel;
      show(this.body, panel.element);
    }
    if (this.app.overview) this.app.attempt(panel.refresh());
  }

  private press(event: KeyboardEvent): void {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const next = (this.panels.indexOf(this.current!) + step + this.panels.length) % this.panels.length;
    this.app.set({ tab: this.panels[next].name }, "tab");
    this.tabs[next].focus();
  }
}
