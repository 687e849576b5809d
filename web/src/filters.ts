// The controls that narrow what the timeline, the steps and the traffic show.
import type { App } from "./app.ts";
import { h, labelled, select, show } from "./dom.ts";

export class Filters {
  readonly element = h("div", { class: "filters" });
  readonly problem = h("p", { class: "error", id: "filter-problem", role: "status" });
  private controls: (HTMLInputElement | HTMLSelectElement)[] = [];

  constructor(private readonly app: App) {
    app.on(["trace"], () => this.build());
    app.on(["filter"], () => this.fill());
  }

  private build(): void {
    const { comms, sources } = this.app.overview!;
    const changed = (event: Event): void => {
      const { name, value } = event.target as HTMLInputElement;
      this.app.set({ [name]: value.trim() || undefined, ...(name === "ranks" && { rows: undefined }) }, "filter");
    };
    const [ranks, tag, comm, line] = (this.controls = [
      h("input", { name: "ranks", placeholder: "all", size: 6, oninput: changed }), h("input", { name: "tag", placeholder: "all", size: 3, oninput: changed }),
      select(["", ...comms], { name: "comm", onchange: changed }), select(["", ...sources], { name: "line", onchange: changed }),
    ]);
    show(this.element, labelled("Ranks", ranks), labelled("Tag", tag), comms.length > 2 && labelled("Communicator", comm), sources.length > 0 && labelled("Line", line));
    this.fill();
  }

  private fill(): void {
    const { state, filterProblem } = this.app;
    for (const control of this.controls) {
      const value = state[control.name as "ranks" | "tag" | "comm" | "line"] ?? "";
      if (control instanceof HTMLSelectElement && ![...control.options].some((option) => option.value === value)) control.append(h("option", { value }, value));
      if (control.value.trim() !== value) control.value = value;
    }
    this.problem.textContent = filterProblem && `${filterProblem} That filter is not applied.`;
  }
}
