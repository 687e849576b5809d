// The page's side of the worker.

export type ToWorker = { module: WebAssembly.Module } | { input: number; bytes: Uint8Array } | { id: number; request: object };
export type FromWorker = { progress: number } | { id: number; result?: unknown; error?: string; output: Blob };

export class Cancelled extends Error {}

interface Pending {
  resolve: (answer: { result: never; output: Blob }) => void;
  reject: (error: Error) => void;
}

export class CoreClient {
  /** Hears whether work is under way, and how far it is if the core says. */
  onWork: (busy: boolean, progress?: number) => void = () => {};
  private worker!: Worker;
  private readonly pending = new Map<number, Pending>();
  private requests = 0;
  private input = 0;
  private bytes: Uint8Array = new Uint8Array();

  constructor(private readonly module: WebAssembly.Module, private readonly workerURL: string) {
    this.start();
  }

  private start(): void {
    this.worker = new Worker(this.workerURL);
    this.worker.addEventListener("message", (event: MessageEvent<FromWorker>) => this.hear(event.data));
    this.send({ module: this.module });
  }

  private send(message: ToWorker): void {
    this.worker.postMessage(message, []);
  }

  private hear(message: FromWorker): void {
    if ("progress" in message) return this.onWork(true, message.progress);
    const pending = this.pending.get(message.id);
    this.pending.delete(message.id);
    this.onWork(this.pending.size > 0);
    if (message.error) pending?.reject(new Error(message.error));
    else pending?.resolve({ result: message.result as never, output: message.output });
  }

  /** Makes these bytes the trace that requests are about. */
  load(bytes: Uint8Array): void {
    this.bytes = bytes;
    this.send({ input: ++this.input, bytes });
  }

  call<T>(op: string, params: object = {}): Promise<{ result: T; output: Blob }> {
    return new Promise((resolve, reject) => {
      this.pending.set(++this.requests, { resolve, reject });
      this.onWork(true);
      this.send({ id: this.requests, request: { op, trace: this.input, params, outputs: [3] } });
    });
  }

  async view<T>(ask: string, question: object = {}): Promise<T> {
    return (await this.call<T>("view", { ask, ...question })).result;
  }

  stop(): void {
    this.worker.terminate();
  }

  /** Drops all work, and with it all that the core had worked out. */
  cancel(): void {
    this.worker.terminate();
    for (const pending of this.pending.values()) pending.reject(new Cancelled());
    this.pending.clear();
    this.onWork(false);
    this.start();
    this.load(this.bytes);
  }
}
