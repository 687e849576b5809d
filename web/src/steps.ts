// Time travel: the model's state after each wire event.
import { type App, type Panel, modeled } from "./app.ts";
import { button, h, hint, show, table } from "./dom.ts";
import { clamp, time } from "./format.ts";
import type { Step, Table } from "./types.ts";

function stateTable(state: Table): HTMLElement {
  const rows = state.rows ?? [];
  if (rows.length === 0) return h("div", { class: "state empty" }, `${state.title}: none`);
  return h("div", { class: "state" }, h("h4", {}, state.title), table(state.columns, rows), state.more ? hint(`and ${state.more} more`) : null);
}

export class StepsPanel implements Panel {
  readonly name = "Steps";
  private readonly slider = h("input", { type: "range", min: 0, value: 0, "aria-label": "Step", oninput: () => this.go(this.slider.valueAsNumber) });
  private readonly play = button("Play", () => (this.timer ? this.pause() : this.start()), { class: "primary" });
  private readonly position = h("span", { class: "hint", id: "position" });
  private readonly event = h("p", { class: "event", "aria-live": "polite" });
  private readonly states = h("div", { class: "states" });
  readonly element = h("div", { class: "steps" },
    h("div", { class: "toolbar" }, this.play, button("Back", () => this.go(this.number - 1)), button("Forward", () => this.go(this.number + 1)), this.slider, this.position),
    this.event, this.states);

  private timer = 0;
  private asking = false;
  private stale = false;
  /** The direction of the last move, in which steps that the filters hide are passed. */
  private by = 1;

  constructor(private readonly app: App) {
    app.on(["trace"], () => this.pause());
  }

  private get number(): number {
    return this.app.state.step ?? this.slider.valueAsNumber;
  }

  async refresh(): Promise<void> {
    const { app } = this;
    if (!app.run?.steps) return this.clear(app.run ? "This run puts nothing on the wire." : "Run the trace on the model to step through it.");
    this.slider.max = String(app.run.steps - 1);
    await this.fetch();
  }

  private clear(reason: string): void {
    show(this.position);
    show(this.event);
    show(this.states, hint(reason));
  }

  leave(): void {
    this.pause();
    this.app.cursor = undefined;
    this.app.emit("marks");
  }

  private start(): void {
    const last = Number(this.slider.max);
    if (this.number >= last) this.go(0);
    this.play.textContent = "Pause";
    let before = -1;
    this.timer = setInterval(() => {
      if (this.asking) return;
      if (this.number === before) return this.pause();
      this.go((before = this.number) + 1);
    }, 700);
  }

  private pause(): void {
    clearInterval(this.timer);
    this.timer = 0;
    this.play.textContent = "Play";
  }

  /** A step is in modeled time, so the timeline changes to that. */
  private go(number: number): void {
    const { app } = this;
    if (!app.run?.steps) return;
    this.by = number < this.number && number !== 0 ? -1 : 1;
    app.set({ step: clamp(number, 0, Number(this.slider.max)) });
    app.attempt(app.showSide(modeled).then(() => this.fetch(true)));
  }

  /** Keeps one question under way at a time. Without a step of its own it goes to the selected call's. */
  private async fetch(follow = false): Promise<void> {
    const { app } = this;
    this.stale = true;
    if (this.asking) return;
    this.asking = true;
    try {
      while (this.stale) {
        this.stale = false;
        const { step, call = { rank: -1, index: 0 }, pick } = app.state;
        const found = await app.ask<Step | null>("step", { side: modeled, step, call, pick, by: this.by, window: app.scope });
        if (this.stale || app.state.step !== step || app.state.tab !== this.name) continue;
        if (found && step !== undefined) app.set({ step: found.number });
        if (found) this.render(found, follow);
        else this.clear("No wire event passes the filters.");
      }
    } finally {
      this.asking = false;
    }
  }

  private render({ number, event, ranks }: Step, follow: boolean): void {
    this.slider.valueAsNumber = number;
    this.position.textContent = `Step ${number + 1} of ${Number(this.slider.max) + 1} · ${time(event.time)} on the model`;
    const action = { send: `sends ${event.name} to rank ${event.peer}`, receive: `gets ${event.name} from rank ${event.peer}` }[event.kind] ?? event.name;
    show(this.event, h("b", {}, `Rank ${event.rank}: ${action}`), h("code", {}, event.fields.map(([name, value]) => `${name}=${value}`).join("  ")));
    show(this.states, ...ranks.map(({ rank, call, tables }) => {
      const states = (tables ?? []).toSorted((a, b) => Number(!a.rows?.length) - Number(!b.rows?.length));
      return h("div", { class: rank === event.rank ? "card active" : "card" },
        h("h3", {}, `rank ${rank} `, h("small", {}, call ? `in ${call}` : "outside the library")), ...states.map(stateTable), states.length === 0 && hint("Its library has done nothing yet."));
    }));
    this.app.cursor = event.time;
    this.app.emit(follow ? "cursor" : "marks");
  }
}
