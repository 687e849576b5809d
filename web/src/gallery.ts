// The first screen: a place for one's own trace, and each example with its timeline.
import { type Source, modelOf, modeled } from "./app.ts";
import { type Frame, Painter } from "./canvas.ts";
import type { CoreClient } from "./core.ts";
import { button, h, show } from "./dom.ts";
import { fromBase64 } from "./format.ts";
import { forget, listKept } from "./store.ts";
import type { Example, Overview, PageData, Picture, Run } from "./types.ts";

const [width, height] = [380, 120];

export function sourceOf({ title, data, is_text, sources }: Example): Source {
  const bytes = fromBase64(data);
  return { name: title, bytes, text: is_text ? new TextDecoder().decode(bytes) : undefined, files: sources };
}

async function frameOf(core: CoreClient, example: Example): Promise<Frame> {
  core.load(sourceOf(example).bytes);
  const overview = await core.view<Overview>("open");
  const { span } = await core.view<Run>("run", { model: modelOf(overview) });
  const window = { from: -span.to / 50, to: span.to * 1.06 + 1, ranks: Array.from({ length: overview.ranks }, (_, rank) => rank) };
  return { ...window, picture: await core.view<Picture>("window", { side: modeled, window: { ...window, columns: width } }) };
}

export class Gallery {
  readonly element: HTMLElement;
  private readonly kept = h("div", { class: "kept" });
  private readonly canvases: HTMLCanvasElement[];
  private readonly frames: Frame[] = [];
  private drawing?: Promise<void>;

  constructor(private readonly data: PageData, private readonly newCore: () => Promise<CoreClient>, choose: () => void) {
    this.canvases = data.gallery.map(({ title }) => h("canvas", { role: "img", "aria-label": `The modeled timeline of "${title}"` }));
    this.element = h("main", { class: "gallery" },
      h("h1", {}, "What goes over the wire when MPI sends a message"),
      h("div", { class: "drop" }, button("Open a trace", choose, { class: "primary" }),
        h("span", {}, "or drop one here, with its source files if you like. It never leaves this browser. To make one: "),
        h("code", {}, "replay record -o job.rndv -- mpirun …")),
      this.kept,
      h("div", { class: "cards" }, ...data.gallery.map(({ id, title, summary }, i) =>
        h("a", { class: "card", href: `#example=${id}`, title: summary }, this.canvases[i], h("h3", {}, title), h("p", {}, summary.split(/(?<=\.) /)[0])))));
  }

  async refresh(): Promise<void> {
    await Promise.all([this.listKept(), (this.drawing ??= this.drawAll())]);
  }

  private async listKept(): Promise<void> {
    const kept = await listKept().catch(() => []); // a browser that keeps nothing says so when a file is opened
    const link = (fragment: string, name: string): HTMLElement => h("a", { class: "button", href: fragment }, name);
    show(this.kept, this.data.trace && link("#trace", `${this.data.trace.name}, which came with this page`),
      ...kept.map(({ key, name }) => h("span", { class: "segmented" }, link(`#${new URLSearchParams({ kept: key })}`, name),
        button("Forget", () => void forget(key).then(() => this.listKept()), { "aria-label": `Forget ${name}` }))));
  }

  /** A core of its own leaves the open trace as it is. */
  private async drawAll(): Promise<void> {
    const core = await this.newCore();
    for (const example of this.data.gallery) {
      this.frames.push(await frameOf(core, example));
      this.draw(this.frames.length - 1);
    }
    core.stop();
  }

  private draw(i: number): void {
    const frame = this.frames[i];
    const painter = Object.assign(new Painter(this.canvases[i]), { width, height, window: frame });
    painter.setRanks(frame.ranks);
    painter.draw(frame, {});
    this.canvases[i].dataset.shows = `${frame.picture.calls.length} calls`;
  }

  redraw(): void {
    this.frames.forEach((_, i) => this.draw(i));
  }
}
