// Starts the core, and switches between the gallery and an open trace.
import { type Address, addressOf, readAddress } from "./address.ts";
import { App, type Source } from "./app.ts";
import { CoreClient } from "./core.ts";
import { button, h, hint, show } from "./dom.ts";
import { counted, fromBase64 } from "./format.ts";
import type { Asset, Example, PageData, Settings } from "./types.ts";
import { Workspace } from "./workspace.ts";

const data: PageData = JSON.parse(document.getElementById("data")!.textContent!);

async function load(asset: Asset): Promise<Uint8Array<ArrayBuffer>> {
  const response = asset.url
    ? await fetch(asset.url)
    : new Response(new Blob([fromBase64(asset.gzip!)]).stream().pipeThrough(new DecompressionStream("gzip")));
  if (!response.ok) throw new Error(await response.text());
  return new Uint8Array(await response.arrayBuffer());
}

const fromText = (name: string, text: string, example?: string): Source => ({ name, text, example, bytes: new TextEncoder().encode(text) });

async function startCore(): Promise<{ app: App; workspace: Workspace }> {
  const module = await WebAssembly.compile(await load(data.core));
  const app = new App(new CoreClient(module, URL.createObjectURL(new Blob([data.worker], { type: "text/javascript" }))));
  const workspace = new Workspace(app, (await app.core.call<Settings>("settings")).result);
  let [slow, remembering] = [0, 0];
  app.onError = complain;
  app.core.onWork = (busy, progress) => {
    if (progress !== undefined) bar.value = progress;
    if (busy) return void (slow ||= setTimeout(() => (working.hidden = false), 300));
    clearTimeout(slow);
    slow = 0;
    working.hidden = true;
    bar.removeAttribute("value");
  };
  const remember = (): void => {
    clearTimeout(remembering);
    remembering = setTimeout(() => workspace.element.isConnected && history.replaceState(null, "", addressOf(app, workspace)), 200);
  };
  workspace.timeline.onMove = remember;
  app.on(["run", "selection", "tab"], remember);
  app.on(["trace"], () => {
    const { guide, ranks, calls, kind, library } = app.overview!;
    const name = app.source!.example ? (guide?.title ?? "") : app.source!.name;
    show(title, h("b", {}, name), h("small", {}, [kind, counted(ranks, "rank"), counted(calls, "call"), library].filter(Boolean).join(" · ")));
    document.title = `${name} · rndv`;
    if (!workspace.element.isConnected) show(screen, workspace.element);
  });
  return { app, workspace };
}

function complain(message: string): void {
  show(alert, h("span", {}, message), button("Dismiss", () => show(alert)));
}

async function open(source: Source | Promise<Source>, address: Address = {}): Promise<void> {
  const [{ app, workspace }, opened] = await Promise.all([started, source]);
  show(alert);
  app.tab = address.tab ?? "Message";
  workspace.timeline.wanted = address.window;
  workspace.compare.model = address.other ?? workspace.compare.model;
  app.attempt(app.open(opened, address).catch((error: Error) => {
    error.message = `${opened.name}: ${error.message}`;
    throw error;
  }));
}

function openFile(file: File | undefined): void {
  if (file) open(file.arrayBuffer().then((buffer) => ({ name: file.name, bytes: new Uint8Array(buffer) }))).catch((error: Error) => complain(error.message));
}

function card(example: Example): HTMLElement {
  return h("a", { class: "card", href: `#example=${example.id}` }, h("h3", {}, example.title), h("p", {}, example.summary));
}

function showGallery(): void {
  show(title);
  document.title = "rndv";
  show(screen, h("main", { class: "gallery" },
    h("h1", {}, "What goes over the wire when MPI sends a message"),
    hint("Each scenario runs here, on a modeled HCA. To see a run of your own, drop its trace anywhere: it never leaves this browser."),
    h("div", { class: "cards" },
      data.trace && h("a", { class: "card active", href: "#trace" }, h("h3", {}, data.trace.name), h("p", {}, "The trace that came with this page.")),
      ...data.gallery.map(card))));
}

async function navigate(): Promise<void> {
  const address = readAddress();
  const example = data.gallery.find(({ id }) => id === address.example);
  const given = data.trace;
  if (example) await open(fromText(example.title, example.text, example.id), address);
  else if (address.text) await open(fromText("Scenario", address.text), address);
  else if (given && location.hash !== "#gallery") await open(load(given).then((bytes) => ({ name: given.name!, bytes })), address);
  else showGallery();
}

async function toggleTheme(): Promise<void> {
  const root = document.documentElement;
  root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  (await started).app.emit("theme");
}

async function cancel(): Promise<void> {
  const { app } = await started;
  app.core.cancel();
  app.attempt(app.restore(false));
}

const title = h("div", { class: "title" });
const alert = h("div", { class: "alert", role: "alert" });
const screen = h("div", { class: "screen" });
const bar = h("progress", { "aria-label": "Working" });
const working = h("div", { class: "working", hidden: true }, bar, button("Cancel", cancel, { id: "cancel" }));
const chooser = h("input", { type: "file", hidden: true, onchange: () => openFile(chooser.files?.[0]) });
document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
document.body.prepend(
  h("header", {}, h("a", { class: "logo", href: "#gallery" }, "rndv"), title, working,
    h("a", { class: "button", href: "#gallery" }, "Gallery"), button("Open a trace", () => chooser.click()), button("Light or dark", toggleTheme, { id: "theme" }), chooser),
  alert, screen);

const started = startCore();
const go = (): void => void navigate().catch((error: Error) => complain(error.message));
addEventListener("hashchange", go);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  openFile(event.dataTransfer?.files[0]);
});
showGallery();
go();
