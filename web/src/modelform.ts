// The controls for one model: its profile, settings, faults and seed.
import type { App } from "./app.ts";
import { h, labelled, select, show } from "./dom.ts";
import type { Model, Setting, Settings } from "./types.ts";

const largestFile = 16 << 20;
const prominent = ["eager_limit", "protocol", "long_protocol", "r3_threshold", "rails", "transport"];
// A setting begins at its key, so that a value may have spaces, as in "32 KiB".
const settingsIn = (text: string): string[] =>
  text.replaceAll(/\s*=\s*/g, "=").split(/[\s,;]+(?=[a-z]\w*=)/i).map((setting) => setting.replace(/^[\s,;]+|[\s,;]+$/g, "")).filter(Boolean);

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
    clearTimeout(this.timer);
    if (this.element.dataset.model === JSON.stringify(model)) return;
    const shown = this.shown(model.profile);
    const valueOf = (name: string): string => model.set.findLast((s) => s.startsWith(`${name}=`))?.slice(name.length + 1) ?? "";
    const control = (s: Setting): HTMLElement => {
      const attributes = { name: s.name, title: s.help };
      const usual = s.default.match(new RegExp(`(\\S+) on ${model.profile}`))?.[1] ?? s.default.split(";")[0];
      const element = s.unit.includes("|") ? select(s.unit.split("|"), attributes) : h("input", { ...attributes, placeholder: usual });
      element.value = (s.unit.includes("|") ? valueOf(s.name).toLowerCase() : valueOf(s.name)) || (s.unit.includes("|") ? usual : "");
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
    Object.assign(this.element.dataset, { profile: model.profile, model: JSON.stringify(model) });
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
    // The controls are still those of the last profile. What the new one has no control for goes to "more", and comes back from there.
    const isSet = (s: Setting): boolean => field(s.name) !== "" && (!s.unit.includes("|") || field(s.name) !== s.default);
    const set = this.shown(this.element.dataset.profile!).filter(isSet).map((s) => `${s.name}=${field(s.name)}`);
    const faults = field("faults").split(/[\s,]+/).filter(Boolean);
    return { profile, set: [...set, ...settingsIn(field("more"))], faults, seed: Math.max(0, Math.floor(Number(field("seed")))) };
  }

  private changed(): void {
    const model = this.read();
    delete this.element.dataset.model;
    if (model.profile !== this.element.dataset.profile) {
      this.set(model);
      this.element.querySelector("select")?.focus();
    }
    this.element.dataset.model = JSON.stringify(model); // so that being told of this model does not rebuild the form under the cursor
    this.onChange(model);
  }
}
