import { h, hint, table } from "./dom.ts";
import { counted, size, time } from "./format.ts";
import type { Overview, RunReport } from "./types.ts";

/** How a run on the model ended. One that has only a part of a job's calls cannot have completed it. */
export function runSummary(report: RunReport, { kind, damage }: Overview): HTMLElement {
  const isWhole = report.complete && !damage;
  const outcome = report.outcome !== "completed"
    ? h("b", { class: "error" }, report.outcome)
    : h("b", { class: isWhole ? "good" : "warning" }, isWhole ? "completed" : "replayed in part");
  // Ranks that stop have no time of ending.
  const when = report.outcome === "completed" && report.time_ns > 0 ? ` in ${time(report.time_ns)}` : "";
  return h("div", { class: "summary" },
    h("p", {}, "On the model: ", outcome, when),
    kind === "recording" && h("p", { class: "hint origin" }, "These figures are modeled, and were not recorded."),
    report.outcome === "completed" && !report.complete && hint(`Not replayed: ${report.left_out!.map(({ what }) => what).join("; ")}.`),
    report.recorded_errors !== undefined && h("p", { class: "error" }, `The recording itself has ${counted(report.recorded_errors, "error")}: see Findings.`),
    report.failure && h("p", { class: "error" }, report.failure),
    table([], [
      ["messages", report.messages.toLocaleString("en")],
      ["their data", size(report.bytes)],
      ...Object.entries(report.protocols).map(([name, n]) => [name, n.toLocaleString("en")]),
    ]),
    h("p", { class: "hint" }, "digest ", h("code", { class: "digest" }, report.digest)));
}
