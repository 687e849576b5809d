// Starts the core, and keeps the page and its address the same.
import { type Address, fragmentOf, parseAddress } from "./address.ts";
import { App, type Source } from "./app.ts";
import { Cancelled, CoreClient } from "./core.ts";
import { button, h, show } from "./dom.ts";
import { counted, fromBase64 } from "./format.ts";
import { Gallery, sourceOf } from "./gallery.ts";
import { type Kept, forget, keep, newKey, recall } from "./store.ts";
import type { Asset, PageData, Settings } from "./types.ts";
import { Workspace } from "./workspace.ts";

const data: PageData = JSON.parse(document.getElementById("data")!.textContent!);

async function load(asset: Asset): Promise<Uint8Array<ArrayBuffer>> {
  const response = asset.url
    ? await fetch(asset.url)
    : new Response(new Blob([fromBase64(asset.gzip!)]).stream().pipeThrough(new DecompressionStream("gzip")));
  if (!response.ok) throw new Error(await response.text());
  return new Uint8Array(await response.arrayBuffer());
}

const compiled = load(data.core).then((bytes) => WebAssembly.compile(bytes));
const newCore = async (): Promise<CoreClient> => new CoreClient(await compiled, URL.createObjectURL(new Blob([data.worker], { type: "text/javascript" })));

/** The state that the present entry of the history stands for. One that is still on the screen after Back is not written over it. */
let current: Address | undefined;
let [remembering, onOpened] = [0, (): void => {}];

function remember(): void {
  clearTimeout(remembering);
  remembering = 0;
  if (current) history.replaceState(null, "", fragmentOf(current));
}

async function startCore(): Promise<App> {
  const app = new App(await newCore());
  const workspace = new Workspace(app, (await app.core.call<Settings>("settings")).result, visit);
  let slow = 0;
  app.onError = complain;
  app.core.onWork = (busy, progress) => {
    document.body.ariaBusy = String(busy);
    if (progress !== undefined) bar.value = progress;
    if (busy) return void (slow ||= setTimeout(() => (working.hidden = false), 300));
    clearTimeout(slow);
    slow = 0;
    working.hidden = true;
    bar.removeAttribute("value");
  };
  // Browsers refuse to change the address as often as a zoom would.
  app.on(["state"], () => (remembering ||= setTimeout(remember, 100)));
  app.on(["trace"], () => {
    onOpened();
    current = app.state;
    remember();
    const { ranks, calls, kind, library } = app.overview!;
    const isWitness = app.state.witness !== undefined;
    const about = [isWitness ? "another order" : kind, counted(ranks, "rank"), counted(calls, "call"), !isWitness && library];
    show(title, h("b", {}, app.source!.name), h("small", {}, about.filter(Boolean).join(" · ")));
    document.title = `${app.source!.name} · rndv`;
    if (!workspace.element.isConnected) show(screen, workspace.element);
  });
  return app;
}

function complain(message: string): void {
  show(alert, h("span", {}, message), button("Dismiss", () => show(alert)));
}

const fromKept = (kept: Kept): Source => ({ ...kept, text: kept.isText ? new TextDecoder().decode(kept.bytes) : undefined });

async function sourceAt({ example, scenario, kept }: Address): Promise<Source | undefined> {
  if (scenario) return { name: "Scenario", text: scenario, bytes: new TextEncoder().encode(scenario) };
  if (example) {
    const found = data.gallery.find(({ id }) => id === example);
    if (!found) throw new Error(`There is no example "${example}".`);
    return sourceOf(found);
  }
  if (kept) {
    const found = await recall(kept);
    if (!found) throw new Error("This address is of a file that was opened in another browser, or has been forgotten. Drop the file here to see it again.");
    return fromKept(found);
  }
  return data.trace ? { name: data.trace.name!, bytes: await load(data.trace), files: data.sources ?? undefined } : undefined;
}

/** Opens a trace as a new entry of the history, or in place of the present one. */
async function visit(address: Address, given?: Source, isNewEntry = true): Promise<void> {
  const [app, source] = await Promise.all([started, given ?? sourceAt(address)]);
  if (!source) return showGallery();
  show(alert);
  onOpened = () => {
    remember();
    if (isNewEntry) history.pushState(null, "", fragmentOf(address));
  };
  await app.open(source, address);
}

/** A scenario that cannot be run goes to the editor, over an empty one. */
async function mend(address: Address, text: string): Promise<void> {
  const draft = address.kept ?? newKey();
  await keep(draft, { name: "A draft of a scenario", bytes: new TextEncoder().encode(text), isText: true });
  await visit({ scenario: `{"format": "rndv-trace", "ranks": 1}\n`, draft, tab: "Scenario", model: address.model }, undefined, false);
}

async function navigate(): Promise<void> {
  current = undefined;
  const address = parseAddress(location.hash);
  if (location.hash === "#gallery" || !(address.example ?? address.scenario ?? address.kept ?? data.trace)) return showGallery();
  let source: Source | undefined;
  try {
    source = await sourceAt(address);
    await visit(address, source, false);
  } catch (error) {
    if (error instanceof Cancelled || current) throw error;
    if (source?.text !== undefined && address.witness === undefined) return mend(address, source.text);
    showGallery();
    throw source ? new Error(`${source.name}: ${(error as Error).message}`) : error;
  }
}

/** Opens the one trace among some files. The others are its source. */
async function openFiles(all: File[]): Promise<void> {
  const traces = all.length === 1 ? all : all.filter(({ name }) => /\.(rndv|jsonl?|gz)$/i.test(name));
  if (traces.length !== 1) throw new Error(`Of these ${all.length} files ${traces.length} are traces. Open one, with its source files if you like.`);
  const [trace] = traces;
  const files = Object.fromEntries(await Promise.all(all.filter((file) => file !== trace).map(async (file) => [file.name, await file.text()])));
  const kept = { name: trace.name, bytes: new Uint8Array(await trace.arrayBuffer()), files };
  const key = `${trace.name}-${trace.size}-${trace.lastModified.toString(36)}`;
  const refusal = await keep(key, kept).catch((error: Error) => `This browser cannot keep ${trace.name}, so a reload will lose it: ${error?.message}`);
  try {
    await visit({ kept: key }, kept);
  } catch (error) {
    if (error instanceof Cancelled) return;
    if (current?.kept !== key && !refusal) await forget(key);
    throw new Error(`${trace.name}: ${(error as Error).message}`, { cause: error });
  }
  if (refusal) complain(refusal);
}

function showGallery(): void {
  show(title);
  document.title = "rndv";
  show(screen, gallery.element);
  attempt(gallery.refresh());
}

async function toggleTheme(): Promise<void> {
  const root = document.documentElement;
  root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  gallery.redraw();
  (await started).emit("theme");
}

async function cancel(): Promise<void> {
  const app = await started;
  app.core.cancel();
  app.attempt(app.restore(false));
}

const attempt = (work: Promise<void>): void => void work.catch((error: Error) => error instanceof Cancelled || complain(error.message));
const title = h("div", { class: "title" });
const alert = h("div", { class: "alert", role: "alert" });
const screen = h("div", { class: "screen" });
const bar = h("progress", { "aria-label": "Working" });
const working = h("div", { class: "working", hidden: true }, bar, button("Cancel", cancel, { id: "cancel" }));
const chooser = h("input", { type: "file", id: "chooser", multiple: true, hidden: true });
const gallery = new Gallery(data, newCore, () => chooser.click());
chooser.addEventListener("change", () => {
  if (chooser.files?.length) attempt(openFiles([...chooser.files]));
  chooser.value = ""; // or choosing the same file again is no change
});
document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
document.body.prepend(
  h("header", { onclick: remember }, h("a", { class: "logo", href: "#gallery" }, "rndv"), title, working,
    h("a", { class: "button", href: "#gallery" }, "Gallery"), button("Open a trace", () => chooser.click()), button("Light or dark", toggleTheme, { id: "theme" }), chooser),
  alert, screen);

const started = startCore();
addEventListener("popstate", () => attempt(navigate()));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer?.files.length) attempt(openFiles([...event.dataTransfer.files]));
});
attempt(navigate());
