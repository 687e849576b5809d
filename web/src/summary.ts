import { h, hint, table } from "./dom.ts";
import { counted, size, time } from "./format.ts";
import type { RunReport } from "./types.ts";

/** How a run on the model ended. */
export function runSummary(report: RunReport): HTMLElement {
  const outcome = report.outcome !== "completed"
    ? h("b", { class: "error" }, report.outcome)
    : h("b", { class: report.complete ? "good" : "warning" }, report.complete ? "completed" : "replayed in part");
  return h("div", { class: "summary" },
    h("p", {}, outcome, ` after ${time(report.time_ns)}`),
    report.outcome === "completed" && !report.complete && hint(`Not replayed: ${report.left_out!.map(({ what }) => what).join("; ")}.`),
    report.recorded_errors !== undefined && h("p", { class: "error" }, `The recording itself has ${counted(report.recorded_errors, "error")}: see Findings.`),
    report.failure && h("p", { class: "error" }, report.failure),
    table([], [
      ["data", size(report.bytes)],
      ["messages", report.messages.toLocaleString("en")],
      ...Object.entries(report.protocols).map(([name, n]) => [name, n.toLocaleString("en")]),
    ]),
    h("p", { class: "hint" }, "digest ", h("code", { class: "digest" }, report.digest)));
}
