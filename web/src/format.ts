function scaled(value: number, base: number, units: string[], digits: number): string {
  let unit = 0;
  for (; Math.abs(value) >= base && unit < units.length - 1; unit++) value /= base;
  return `${Number(value.toPrecision(digits))} ${units[unit]}`;
}

export const time = (ns: number, digits = 4): string => scaled(ns, 1000, ["ns", "µs", "ms", "s"], digits);
export const size = (bytes: number): string => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"], 4);
export const counted = (n: number, noun: string): string => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const sentence = (text: string): string => `${text[0].toUpperCase()}${text.slice(1)}.`;
export const clamp = (value: number, low: number, high: number): number => Math.max(low, Math.min(high, value));

export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const raw = atob(text);
  const bytes = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  return bytes;
}

/** Reads "0-3, 8", or says what is wrong with it. */
export function parseRanks(text: string, ranks: number): number[] | string {
  const chosen = new Set<number>();
  for (const part of text.replaceAll(/\s*[-–]\s*/g, "-").split(/[\s,]+/).filter(Boolean)) {
    const [, first, last = first] = part.match(/^(\d+)(?:-(\d+))?$/) ?? [];
    if (!first || Number(last) < Number(first)) return `"${part}" is not a rank, or a range such as 0-3.`;
    if (Number(first) >= ranks) return `There is no rank ${first}: the last is ${ranks - 1}.`;
    for (let rank = Number(first); rank <= Math.min(Number(last), ranks - 1); rank++) chosen.add(rank);
  }
  return chosen.size > 0 ? [...chosen] : `"${text}" names no rank.`;
}

/** Lists ranks with their runs folded: "0-3, 8". */
export function rankList(ranks: number[]): string {
  const parts: string[] = [];
  ranks.forEach((rank, i) => {
    if (ranks[i - 1] !== rank - 1) parts.push(String(rank));
    else if (ranks[i + 1] !== rank + 1) parts[parts.length - 1] += `-${rank}`;
  });
  return parts.slice(0, 6).join(", ") + (parts.length > 6 ? ", …" : "");
}
