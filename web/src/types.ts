// The core's answers, as package ref/internal/view and package ref define them.

export interface Point { rank: number; index: number }
export interface Span { from: number; to: number }
export interface Model { profile: string; set: string[]; faults: string[]; seed: number }
export interface Guide { title?: string; text?: string; profile?: string; set?: string[]; faults?: string[] }

export interface Overview {
  kind: string;
  ranks: number;
  calls: number;
  library: string;
  guide: Guide | null;
  damage: { offset: number; line?: number; cause: string } | null;
  comms: string[];
  sources: string[];
  span: Span;
}

export interface CallEvent extends Point { call: string; source: string; text: string }
export interface Remark extends CallEvent { why: string }

export interface Finding {
  kind: string;
  blame: string;
  severity: "error" | "warning";
  ranks: number[];
  message: string;
  events: CallEvent[];
  count: number;
  cycle?: number[];
  behind?: number[];
  positions?: { ranks: number[]; state: string; event: CallEvent }[];
  notes?: string[];
  rule?: string;
  help?: string;
}

export interface Omission { cause: string; what: string; help?: string }
export interface Report { verdict: string; complete: boolean; findings: Finding[]; undecided?: string[]; left_out?: Omission[]; notes?: string[] }
export interface Search extends Report { reason?: string; races: { finding: number; unbuffered: boolean; witness: string }[] }

export interface RunReport extends Report {
  outcome: string;
  failure?: string;
  recorded_errors?: number;
  digest: string;
  time_ns: number;
  messages: number;
  bytes: number;
  protocols: Record<string, number>;
}

export interface Run { report: RunReport; span: Span; steps: number; first: Point | null }

export interface Box extends Point, Span { name: string; class: string; pending?: boolean }
export interface Arrow extends Point, Span { target: number; protocol: string }
export interface Packet extends Span { rank: number; target: number; name: string }
export interface Picture { density?: string; calls: Box[]; arrows: Arrow[]; packets: Packet[] }
export interface Filter { tag: string; comm: string; source: string }

export interface Row {
  time: number;
  kind: string;
  name: string;
  detail: string;
  rank: number;
  peer: number;
  from: number;
  to: number;
  fields: [string, string][];
}

export interface Sequence { left: number; right: number; protocol: string; reasons: string[]; rows: Row[] }
export interface Operation { posted: CallEvent; summary: string; matched?: CallEvent; passed_over?: Remark[]; near_misses?: Remark[] }
export interface LayoutRequest { type: string; count: number; entries: number }

export interface Explanation {
  call: CallEvent;
  span: Span;
  returned: boolean;
  caption: string;
  operations: Operation[];
  waited_for: Remark[];
  sequence: Sequence | null;
  layout: LayoutRequest | null;
}

export interface Table { title: string; columns: string[]; rows: string[][] | null; more?: number }
export interface Step { number: number; event: Row; message: Point | null; ranks: { rank: number; call: string; tables: Table[] | null }[] }
export interface Layout { size: number; extent: number; lb: number; signature: string; normal_form: string; loads: [number, number][][]; rest: number }
export interface Traffic { size: number; group: number; messages: number[]; bytes: number[] }
export interface Curve { name: string; points: { bytes: number; time: number; protocol: string }[] }
export interface Setting { name: string; default: string; unit: string; profiles: string[]; help: string }
export interface Settings { profiles: string[]; settings: Setting[]; faults: string[] }

/** What the Go side puts in the page. An asset is a URL, or gzip in base64. */
export interface Asset { url?: string; gzip?: string }
export interface Example { id: string; title: string; summary: string; text: string }
export interface PageData { worker: string; core: Asset; trace: (Asset & { name: string }) | null; gallery: Example[] }
