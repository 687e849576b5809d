// Elements are only ever built from text nodes, so nothing in a trace can become markup.

export type Child = Node | string | null | undefined | false;
type Attributes = Record<string, string | number | boolean | undefined | ((event: never) => void)>;

function fill<T extends Element>(element: T, attributes: Attributes, children: Child[]): T {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value as EventListener);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  return show(element, ...children);
}

export function show<T extends Element>(element: T, ...children: Child[]): T {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
  return element;
}

export function h<K extends keyof HTMLElementTagNameMap>(tag: K, attributes: Attributes = {}, ...children: Child[]): HTMLElementTagNameMap[K] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg<K extends keyof SVGElementTagNameMap>(tag: K, attributes: Attributes = {}, ...children: Child[]): SVGElementTagNameMap[K] {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label: string, action: () => void, attributes: Attributes = {}): HTMLButtonElement {
  return h("button", { type: "button", onclick: action, ...attributes }, label);
}

export function labelled(label: string, control: HTMLElement): HTMLElement {
  return h("label", {}, h("span", {}, label), control);
}

export function select(options: string[], attributes: Attributes = {}, empty = "all"): HTMLSelectElement {
  return h("select", attributes, ...options.map((value) => h("option", { value }, value || empty)));
}

export function table(columns: string[], rows: string[][]): HTMLElement {
  return h("table", {},
    columns.length > 0 && h("thead", {}, h("tr", {}, ...columns.map((name) => h("th", {}, name)))),
    h("tbody", {}, ...rows.map((row) => h("tr", {}, ...row.map((cell) => h("td", {}, cell))))));
}

export const hint = (text: string): HTMLElement => h("p", { class: "hint" }, text);

export function figure(width: number, height: number, label: string, ...children: Child[]): SVGSVGElement {
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, width, height, role: "group", "aria-label": label }, ...children);
}

export function arrowhead(x: number, y: number, angle: number): SVGElement {
  return svg("path", { class: "head", d: "M0 0l-8 -4v8z", transform: `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})` });
}

export function save(name: string, contents: Blob): void {
  const href = URL.createObjectURL(contents);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

/** A button that saves a diagram with its styles written into it. */
export function saveButton(name: string, diagram: SVGSVGElement): HTMLElement {
  const properties = ["fill", "stroke", "stroke-width", "stroke-dasharray", "font-family", "font-size", "font-weight", "opacity", "paint-order"];
  return button("Save SVG", () => {
    const copy = diagram.cloneNode(true) as SVGSVGElement;
    const copies = copy.querySelectorAll<SVGElement>("*");
    diagram.querySelectorAll("*").forEach((element, i) => {
      const style = getComputedStyle(element);
      for (const property of properties) copies[i].style.setProperty(property, style.getPropertyValue(property));
    });
    copy.style.background = color("panel");
    save(`${name}.svg`, new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" }));
  }, { class: "save" });
}

export function color(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
