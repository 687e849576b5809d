// The page's whole state, as the fragment of its URL, which no browser sends anywhere.
import type { Model, Point, Span } from "./types.ts";

/** Which trace is open. With none of these it is the one that came with the page. */
export interface Origin {
  example?: string;
  scenario?: string;
  /** The key under which this browser keeps a file, or a scenario that is too long for a URL. */
  kept?: string;
  /** The race of that trace whose witness is open in its place. */
  witness?: number;
}

export interface Address extends Origin {
  model?: Model;
  other?: Model;
  time?: string;
  window?: Span;
  rows?: Span;
  ranks?: string;
  tag?: string;
  comm?: string;
  line?: string;
  call?: Point;
  pick?: number;
  caller?: number;
  tab?: string;
  tall?: number;
  step?: number;
  finding?: number;
  searched?: number;
  /** Set where a long trace has been replayed on request. */
  replayed?: number;
  end?: string;
  type?: string;
  count?: number;
  entries?: number;
  load?: number;
  shade?: string;
  /** The key of the editor's text, while that cannot be run. */
  draft?: string;
}

const texts = ["example", "kept", "time", "ranks", "tag", "comm", "line", "tab", "end", "type", "shade", "draft", "scenario"] as const;
const numbers = ["witness", "pick", "caller", "tall", "step", "finding", "searched", "replayed", "count", "entries", "load"] as const;

// Spaces and semicolons divide a model's text, so those within a setting are escaped.
const escaped = (word: string): string => word.replaceAll(/[%; ]/g, encodeURIComponent);
const wordsOf = (text: string): string[] => text.split(" ").filter(Boolean).map((word) => word.replaceAll(/%(25|3B|20)/g, decodeURIComponent));

const modelText = ({ profile, seed, set, faults }: Model): string => [profile, seed, set.map(escaped).join(" "), faults.map(escaped).join(" ")].join(";");

function parseModel(text: string | null): Model | undefined {
  if (!text) return undefined;
  const [profile, seed = "0", set = "", faults = ""] = text.split(";");
  return { profile, seed: Math.abs(parseInt(seed)) || 0, set: wordsOf(set), faults: wordsOf(faults) };
}

export function parseAddress(fragment: string): Address {
  const fields = new URLSearchParams(fragment.slice(1));
  const pair = (name: string): number[] | undefined => fields.get(name)?.match(/^(-?\d+(?:\.\d+)?):(\d+(?:\.\d+)?)$/)?.slice(1).map(Number);
  const span = (name: string): Span | undefined => pair(name) && { from: pair(name)![0], to: pair(name)![1] };
  const call = pair("call")?.map(Math.floor);
  const address: Address = {
    model: parseModel(fields.get("model")), other: parseModel(fields.get("other")),
    call: call && { rank: call[0], index: call[1] }, window: span("window"), rows: span("rows"),
  };
  for (const name of texts) address[name] = fields.get(name) ?? undefined;
  for (const name of numbers) address[name] = /^\d{1,9}$/.test(fields.get(name) ?? "") ? Number(fields.get(name)) : undefined;
  return address;
}

export function fragmentOf(address: Address): string {
  const { model, other, call, window, rows } = address;
  const fields: [string, string | number | undefined][] = [
    ["model", model && modelText(model)], ["other", other && modelText(other)], ["call", call && `${call.rank}:${call.index}`],
    ["window", window && `${window.from}:${window.to}`], ["rows", rows && `${rows.from}:${rows.to}`],
    ...[...numbers, ...texts].map((name): [string, string | number | undefined] => [name, address[name]]),
  ];
  return `#${new URLSearchParams(fields.filter(([, value]) => value !== undefined && value !== "").map(([name, value]) => [name, String(value)]))}`;
}
