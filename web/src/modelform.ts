// The controls for one model: its profile, settings, faults and seed.
import type { App } from "./app.ts";
import { h, labelled, select, show } from "./dom.ts";
import type { Model, Setting, Settings } from "./types.ts";

const largestFile = 16 << 20;
const prominent = ["eager_limit", "protocol", "long_protocol", "r3_threshold", "rails", "transport"];
// A comma before a digit goes on with a curve's points.
const words = (text: string): string[] => text.replaceAll(/,\s+(?=\d)/g, ",").split(/\s+|,(?!\d)/).filter(Boolean);

export class ModelForm {
  readonly element = h("form", { class: "model", onsubmit: (event: Event) => event.preventDefault() });
  private timer = 0;

  constructor(private readonly app: App, private readonly known: Settings, private readonly onChange: (model: Model) => void) {
    this.element.addEventListener("input", (event) => {
      if (event.target instanceof HTMLElement && !event.target.hasAttribute("name")) return;
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.changed(), event.target instanceof HTMLSelectElement ? 0 : 350);
    });
  }

  private shown(profile: string): Setting[] {
    return this.known.settings.filter((s) => prominent.includes(s.name) && s.profiles.includes(profile));
  }

  set(model: Model): void {
    const shown = this.shown(model.profile);
    const valueOf = (name: string): string => model.set.findLast((s) => s.startsWith(`${name}=`))?.slice(name.length + 1) ?? "";
    const control = (s: Setting): HTMLElement => {
      const attributes = { name: s.name, title: s.help };
      const usual = s.default.match(new RegExp(`(\\S+) on ${model.profile}`))?.[1] ?? s.default.split(";")[0];
      const element = s.unit.includes("|") ? select(s.unit.split("|"), attributes) : h("input", { ...attributes, placeholder: usual });
      element.value = valueOf(s.name) || (s.unit.includes("|") ? usual : "");
      return labelled(s.name, element);
    };
    const others = model.set.filter((text) => !shown.some((s) => text.startsWith(`${s.name}=`)));
    const text = (name: string, value: string, placeholder: string, choices: string[]): HTMLElement =>
      labelled(name, h("input", { name, value, placeholder, title: choices.join(", "), spellcheck: "false" }));
    show(this.element,
      labelled("profile", Object.assign(select(this.known.profiles, { name: "profile" }), { value: model.profile })),
      ...shown.map(control),
      text("faults", model.faults.join(" "), "drop:0.1", this.known.faults),
      text("more", others.join(" "), "key=value", this.known.settings.map((s) => s.name)),
      labelled("seed", h("input", { name: "seed", type: "number", min: 0, value: model.seed })),
      labelled("like", this.libraries()),
      labelled("settings file", this.fileInput()));
    this.element.dataset.profile = model.profile;
  }

  private libraries(): HTMLElement {
    const element = select(["", ...this.known.libraries.map((library) => library.name)], { title: "Start again from a library's published defaults" }, "choose…");
    element.addEventListener("change", () => this.adopt(this.known.libraries.find((library) => library.name === element.value)?.set ?? []));
    return element;
  }

  private fileInput(): HTMLElement {
    const element = h("input", { type: "file", title: "Start again from a file that replay calibrate wrote" });
    const read = async (file: File): Promise<void> => {
      try {
        this.adopt((await this.app.core.call<Settings>("settings", { file: await file.slice(0, largestFile).text() })).result.set ?? []);
      } catch (error) {
        element.value = "";
        element.setCustomValidity(`${file.name}: ${error instanceof Error ? error.message : String(error)}`);
        element.reportValidity();
      }
    };
    element.addEventListener("change", () => element.files?.[0] && void read(element.files[0]));
    return element;
  }

  // Libraries and measurements are settings of the ib profile.
  private adopt(set: string[]): void {
    const model = { ...this.read(), profile: "ib", set };
    this.set(model);
    this.onChange(model);
  }

  private read(): Model {
    const data = new FormData(this.element);
    const field = (name: string): string => String(data.get(name) ?? "").trim();
    const profile = field("profile");
    const set = this.shown(profile).filter((s) => field(s.name) && field(s.name) !== s.default).map((s) => `${s.name}=${field(s.name)}`);
    return { profile, set: [...set, ...words(field("more"))], faults: words(field("faults")), seed: Math.max(0, Math.floor(Number(field("seed")))) };
  }

  private changed(): void {
    const model = this.read();
    if (model.profile !== this.element.dataset.profile) {
      this.set(model);
      this.element.querySelector("select")?.focus();
    }
    this.onChange(model);
  }
}
