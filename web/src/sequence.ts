// One message as a sequence diagram.
import { arrowhead, figure, svg } from "./dom.ts";
import { time } from "./format.ts";
import type { Row, Sequence } from "./types.ts";

const lifelines = ["application", "library", "HCA", "HCA", "library", "application"];
const [top, pitch] = [62, 23];

/** A narrow diagram has one line for each rank. */
const geometries = {
  wide: { width: 716, lanes: [112, 232, 318, 462, 548, 668], middle: 390, boxes: [72, 428], box: 284 },
  narrow: { width: 400, lanes: [84, 84, 84, 366, 366, 366], middle: 225, boxes: [52, 334], box: 64 },
};
type Geometry = typeof geometries.wide;

function rowShapes(row: Row, y: number, { lanes, middle }: Geometry): SVGElement[] {
  const [from, to] = [lanes[row.from], lanes[row.to]];
  const text = [row.kind === "receive" && from === to && "gets", row.name].filter(Boolean).join(" ") + (row.detail && ` · ${row.detail}`);
  if (row.kind === "gap") return [svg("text", { x: middle, y: y + 4, "text-anchor": "middle" }, `⋮ ${row.name}`)];
  if (from === to) {
    const way = from < middle === (lanes[0] === lanes[1]) ? 1 : -1;
    return [svg("circle", { cx: from, cy: y, r: 3.5 }), svg("text", { x: from + 9 * way, y: y + 4, "text-anchor": way < 0 ? "end" : "start" }, text)];
  }
  return [
    svg("line", { x1: from, x2: to, y1: y + 5, y2: y + 5 }),
    arrowhead(to, y + 5, from < to ? 0 : Math.PI),
    svg("text", { x: row.kind === "send" ? middle : (from + to) / 2, y: y + 1, "text-anchor": "middle" }, row.kind === "receive" ? row.name : text),
  ];
}

export function sequenceDiagram(sequence: Sequence, shape: keyof typeof geometries, onPick?: (row: Row, element: Element) => void): SVGSVGElement {
  const geometry = geometries[shape];
  const { width, lanes, boxes, box } = geometry;
  const height = top + sequence.rows.length * pitch;
  const begin = sequence.rows[0].time;
  const diagram = figure(width, height, `A message from rank ${sequence.left} to rank ${sequence.right}`,
    ...[sequence.left, sequence.right].flatMap((rank, side) => [
      svg("rect", { class: "node", x: boxes[side], y: 1, width: box, height: 42, rx: 6 }),
      svg("text", { class: "title", x: boxes[side] + box / 2, y: shape === "wide" ? 18 : 26, "text-anchor": "middle" }, `rank ${rank}`),
    ]),
    ...lanes.flatMap((x, i) => [
      svg("line", { class: "lifeline", x1: x, x2: x, y1: 43, y2: height }),
      svg("text", { class: "faint", x, y: 36, "text-anchor": "middle" }, shape === "wide" && lifelines[i]),
    ]),
    ...sequence.rows.map((row, i) => {
      const y = top + i * pitch;
      const pick = (): void => onPick?.(row, group);
      const group: SVGElement = svg("g", { class: `row ${row.kind}`, tabindex: onPick && 0, onclick: pick, onfocus: pick },
        svg("rect", { class: "band", x: 0, y: y - 12, width, height: pitch, rx: 4 }),
        svg("text", { class: "faint", x: 4, y: y + 4 }, time(row.time - begin)),
        ...rowShapes(row, y, geometry));
      return group;
    }));
  diagram.classList.add("sequence", shape);
  diagram.style.setProperty("--protocol", `var(--${sequence.protocol}, var(--accent))`);
  return diagram;
}
