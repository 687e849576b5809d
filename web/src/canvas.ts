// Draws one picture of the timeline. Between the core's answers the last picture is drawn again, moved and scaled.
import { color } from "./dom.ts";
import { clamp, fromBase64, time } from "./format.ts";
import type { Arrow, Box, Epoch, Lane, Picture, Point, Span } from "./types.ts";

export const gutter = 64;
export const axisHeight = 22;

interface Label { left: number; right: number; y: number }

/** A picture, with the window that it was made for. */
export interface Frame extends Span { picture: Picture; ranks: number[]; density?: HTMLCanvasElement }

/** What is drawn over a picture. In a cycle each marked call waits for the next. */
export interface Emphasis { selected?: Point; cursor?: number; marks?: { calls: Point[]; cycle: boolean } }

const isAt = (box: Box, at: Point | undefined): boolean => box.rank === at?.rank && box.index === at.index;

export function densityImage(picture: Picture, rows: number): HTMLCanvasElement | undefined {
  if (!picture.density) return undefined;
  const cells = fromBase64(picture.density);
  const image = new ImageData(cells.length / rows, rows);
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(color("density").slice(at, at + 2), 16));
  const pixels = new Uint32Array(image.data.buffer);
  // Any time in MPI at all should show.
  cells.forEach((share, i) => (pixels[i] = ((share && 30 + share * 0.88) << 24) | (blue << 16) | (green << 8) | red));
  const canvas = Object.assign(document.createElement("canvas"), { width: image.width, height: rows });
  canvas.getContext("2d")!.putImageData(image, 0, 0);
  return canvas;
}

export function fit(canvas: HTMLCanvasElement, width: number, height: number): CanvasRenderingContext2D {
  const [w, h] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== w || canvas.height !== h) Object.assign(canvas, { width: w, height: h });
  const pen = canvas.getContext("2d")!;
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.imageSmoothingEnabled = false;
  return pen;
}

export class Painter {
  width = 0;
  height = 0;
  window: Span = { from: 0, to: 1 };
  private ranks: number[] = [];
  private rowOf = new Map<number, number>();
  private colors = new Map<string, string>();

  constructor(private readonly canvas: HTMLCanvasElement) {}

  setRanks(ranks: number[]): void {
    this.ranks = ranks;
    this.rowOf = new Map(ranks.map((rank, row) => [rank, row]));
  }

  forgetColors(): void {
    this.colors.clear();
  }

  private color(name: string): string {
    if (!this.colors.has(name)) this.colors.set(name, color(name) || color("muted"));
    return this.colors.get(name)!;
  }

  get lane(): number {
    return (this.height - axisHeight) / Math.max(this.ranks.length, 1);
  }

  /** The height of a call. A rank's threads share its lane. */
  private bar(thread?: Lane): number {
    const room = this.lane / (thread ? thread.of + 0.5 : 1);
    return room < 5 ? room : Math.min(room * (thread ? 0.8 : 0.55), 22);
  }

  x(moment: number): number {
    return gutter + ((moment - this.window.from) / (this.window.to - this.window.from)) * (this.width - gutter);
  }

  moment(x: number): number {
    return this.window.from + ((x - gutter) / (this.width - gutter)) * (this.window.to - this.window.from);
  }

  private y(rank: number, thread?: Lane): number {
    return axisHeight + ((this.rowOf.get(rank) ?? NaN) + (thread ? (thread.nth + 0.75) / (thread.of + 0.5) : 0.5)) * this.lane;
  }

  /** An arrow runs from the edge of one call to that of the other. */
  private ends(arrow: Arrow): [number, number, number, number] {
    const [from, to] = [this.y(arrow.rank, arrow.lane), this.y(arrow.target, arrow.target_lane)];
    const way = Math.sign(to - from) / 2;
    return [this.x(arrow.from), from + way * this.bar(arrow.lane), this.x(arrow.to), to - way * this.bar(arrow.target_lane)];
  }

  /** The call under a point, or else the nearest message. */
  hit(frame: Frame | undefined, x: number, y: number): Box | Arrow | undefined {
    const under = frame?.picture.calls.findLast((box) =>
      Math.abs(this.y(box.rank, box.lane) - y) <= this.bar(box.lane) / 2 + 1 && x >= this.x(box.from) - 2 && x <= this.x(box.to) + 2);
    let [nearest, least]: [Arrow | undefined, number] = [undefined, 5];
    for (const arrow of under ? [] : frame?.picture.arrows ?? []) {
      const [x0, y0, x1, y1] = this.ends(arrow);
      const [dx, dy] = [x1 - x0, y1 - y0];
      const along = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy), 0, 1);
      const distance = Math.hypot(x0 + along * dx - x, y0 + along * dy - y);
      if (distance < least) [nearest, least] = [arrow, distance];
    }
    return under ?? nearest;
  }

  draw(frame: Frame | undefined, { selected, cursor, marks }: Emphasis): void {
    const pen = fit(this.canvas, this.width, this.height);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.drawGrid(pen);
    if (frame) this.drawThreads(pen, frame.picture.calls);
    pen.save();
    pen.beginPath();
    pen.rect(gutter, axisHeight, this.width, this.height);
    pen.clip();
    if (frame?.density) this.drawDensity(pen, frame, frame.density);
    if (frame) {
      const labels = this.drawEpochs(pen, frame.picture.epochs);
      this.drawCalls(pen, frame.picture.calls, selected);
      this.drawArrows(pen, frame.picture.arrows);
      this.drawPackets(pen, frame.picture, labels);
    }
    if (frame && marks) this.drawMarks(pen, marks.calls.map((at) => frame.picture.calls.find((box) => isAt(box, at))), marks.cycle);
    pen.fillStyle = this.color("accent");
    if (cursor !== undefined) pen.fillRect(this.x(cursor) - 1, axisHeight, 2, this.height);
    pen.restore();
  }

  private drawThreads(pen: CanvasRenderingContext2D, calls: Box[]): void {
    const named = new Set<number>();
    pen.save();
    Object.assign(pen, { font: "10px system-ui, sans-serif", textAlign: "right", fillStyle: this.color("muted") });
    for (const { rank, lane } of calls) {
      if (!lane || this.bar(lane) < 8 || named.has(this.y(rank, lane))) continue;
      named.add(this.y(rank, lane));
      pen.fillText(`t${lane.thread}`, gutter - 2, this.y(rank, lane));
    }
    pen.restore();
  }

  private drawEpochs(pen: CanvasRenderingContext2D, epochs: Epoch[]): Label[] {
    const labels: Label[] = [];
    pen.save();
    pen.font = "10px system-ui, sans-serif";
    for (const epoch of epochs) {
      const [left, right] = [Math.max(this.x(epoch.from), gutter), Math.min(this.x(epoch.to), this.width)];
      const top = this.y(epoch.rank) - this.lane * 0.48;
      Object.assign(pen, { fillStyle: this.color(epoch.kind), globalAlpha: 0.16 });
      pen.fillRect(left, top, Math.max(right - left - 1, 1), this.lane * 0.96);
      Object.assign(pen, { fillStyle: this.color("text"), globalAlpha: 0.8 });
      // An exposure epoch often lies over an access epoch, so their names go to opposite corners.
      const [length, isExposure] = [pen.measureText(epoch.name).width, epoch.kind === "exposure"];
      if (this.lane < 40 || right - left <= length + 8) continue;
      const label = { left: right - length - 4, right, y: isExposure ? top + this.lane * 0.96 - 5 : top + 6 };
      pen.fillText(epoch.name, label.left, label.y);
      labels.push(label);
    }
    pen.restore();
    return labels;
  }

  private drawMarks(pen: CanvasRenderingContext2D, boxes: (Box | undefined)[], cycle: boolean): void {
    pen.strokeStyle = pen.fillStyle = this.color("error");
    pen.lineWidth = 2;
    const sides = (box: Box): number[] => [Math.max(this.x(box.from), gutter + 1), Math.min(this.x(box.to), this.width - 1)];
    boxes.forEach((box, i) => {
      if (!box) return;
      const [[left, right], bar, next] = [sides(box), this.bar(box.lane), boxes[(i + 1) % boxes.length]];
      const y0 = this.y(box.rank, box.lane);
      pen.strokeRect(left, y0 - bar / 2, Math.max(right - left, 3), bar);
      if (!cycle || !next || next.rank === box.rank) return;
      // Each edge has a place of its own along the calls, and the one that closes the cycle the last.
      const along = ([from, to]: number[]): number => from + (to - from) * (0.55 + (0.4 * i) / boxes.length);
      const [x0, x1, way] = [along([left, right]), along(sides(next)), Math.sign(this.y(next.rank) - y0)];
      const y1 = this.y(next.rank, next.lane) - (way * this.bar(next.lane)) / 2;
      pen.stroke(new Path2D(`M${x0} ${y0 + (way * bar) / 2}L${x1} ${y1}`));
      pen.fill(new Path2D(`M${x1} ${y1}l-5 ${-way * 9}h10z`));
    });
  }

  private drawGrid(pen: CanvasRenderingContext2D): void {
    const { from, to } = this.window;
    const rough = ((to - from) * 120) / (this.width - gutter);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(1, power * ([1, 2, 5].find((n) => n * power >= rough) ?? 10));
    const digits = clamp(Math.ceil(Math.log10(Math.max(to, step) / step)) + 1, 2, 12);
    for (let tick = Math.max(0, Math.ceil(from / step) * step); tick <= to; tick += step) {
      pen.fillStyle = this.color("line");
      pen.fillRect(Math.round(this.x(tick)), 4, 1, this.height);
      pen.fillStyle = this.color("muted");
      if (this.x(tick) < this.width - 50) pen.fillText(time(tick, digits), this.x(tick) + 5, 11);
    }
    const every = 2 ** Math.max(0, Math.ceil(Math.log2(15 / this.lane)));
    for (let row = 0; row < this.ranks.length; row += every) {
      const y = this.y(this.ranks[row]);
      pen.fillStyle = this.color("muted");
      pen.fillText(this.ranks[row] < 1000 ? `rank ${this.ranks[row]}` : String(this.ranks[row]), 8, Math.min(y, this.height - 6));
      pen.fillStyle = this.color("line");
      if (every === 1) pen.fillRect(gutter, Math.round(y), this.width, 1);
    }
  }

  private drawDensity(pen: CanvasRenderingContext2D, frame: Frame, image: HTMLCanvasElement): void {
    const [left, bar] = [this.x(frame.from), this.lane < 5 ? this.lane : this.lane * 0.8];
    frame.ranks.forEach((rank, row) => {
      if (this.rowOf.has(rank)) pen.drawImage(image, 0, row, image.width, 1, left, this.y(rank) - bar / 2, this.x(frame.to) - left, bar);
    });
  }

  private drawCalls(pen: CanvasRenderingContext2D, calls: Box[], selected: Point | undefined): void {
    for (const box of calls) {
      const bar = this.bar(box.lane);
      const left = Math.max(this.x(box.from), gutter - 2);
      const width = Math.max(Math.min(this.x(box.to), this.width + 2) - left - 0.5, 1.5);
      if (left > this.width || this.x(box.to) < gutter) continue;
      const top = this.y(box.rank, box.lane) - bar / 2;
      pen.fillStyle = this.color(box.pending ? "stuck" : box.class);
      pen.fillRect(left, top, width, bar);
      const label = box.pending && width > 200 ? `${box.name}: does not return` : box.name;
      if (bar >= 13 && width > label.length * 6.5 + 10) {
        pen.fillStyle = this.color("text");
        pen.fillText(label, left + 6, top + bar / 2 + 1);
      }
      if (isAt(box, selected)) {
        pen.strokeStyle = this.color("text");
        pen.lineWidth = 2;
        pen.strokeRect(left, top, width, bar);
      }
    }
  }

  private drawPackets(pen: CanvasRenderingContext2D, picture: Picture, taken: Label[]): void {
    if (this.lane < 32) return;
    pen.font = "10px system-ui, sans-serif";
    pen.strokeStyle = pen.fillStyle = this.color("muted");
    pen.lineWidth = 1;
    pen.setLineDash([3, 3]);
    for (const packet of picture.packets) {
      const way = Math.sign(this.y(packet.target) - this.y(packet.rank));
      const [x0, y0] = [this.x(packet.from), this.y(packet.rank) + (way * this.bar()) / 2];
      const [x1, y1] = [this.x(packet.to), this.y(packet.target) - (way * this.bar()) / 2];
      pen.beginPath();
      pen.moveTo(x0, y0);
      pen.lineTo(x1, y1);
      pen.stroke();
      if (picture.packets.length > 60) continue;
      const right = x0 + 8 + pen.measureText(packet.name).width;
      const free = [9, 22].map((down) => y0 + way * down).find((y) => !taken.some((label) => Math.abs(label.y - y) < 11 && label.right > x0 && label.left < right));
      if (free === undefined) continue;
      pen.fillStyle = this.color("panel");
      pen.fillRect(x0 + 3, free - 6, pen.measureText(packet.name).width + 4, 12);
      pen.fillStyle = this.color("text");
      pen.fillText(packet.name, x0 + 5, free);
      taken.push({ left: x0, right, y: free });
    }
    pen.setLineDash([]);
  }

  private drawArrows(pen: CanvasRenderingContext2D, arrows: Arrow[]): void {
    const few = arrows.length < 200;
    pen.lineWidth = few ? 1.6 : 1;
    pen.globalAlpha = few ? 1 : clamp(300 / arrows.length, 0.15, 0.7);
    for (const protocol of new Set(arrows.map((arrow) => arrow.protocol))) {
      pen.strokeStyle = pen.fillStyle = this.color(protocol);
      const [lines, heads] = [new Path2D(), new Path2D()];
      for (const arrow of arrows) {
        if (arrow.protocol !== protocol) continue;
        const [x0, y0, x1, y1] = this.ends(arrow);
        lines.moveTo(x0, y0);
        lines.lineTo(x1, y1);
        const angle = Math.atan2(y1 - y0, x1 - x0);
        if (!few) continue;
        heads.moveTo(x1, y1);
        for (const turn of [-0.4, 0.4]) heads.lineTo(x1 - 9 * Math.cos(angle + turn), y1 - 9 * Math.sin(angle + turn));
      }
      pen.stroke(lines);
      pen.fill(heads);
    }
    pen.globalAlpha = 1;
  }
}
