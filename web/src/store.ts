// What the user has opened or typed, kept in this browser until it is forgotten.

export interface Kept { name: string; bytes: Uint8Array; isText?: boolean; files?: Record<string, string> }

const answer = <T>(request: IDBRequest<T>): Promise<T> => new Promise((resolve, reject) => {
  request.addEventListener("success", () => resolve(request.result));
  request.addEventListener("error", () => reject(request.error));
});

let database: Promise<IDBDatabase> | undefined;

/** Names are a table of their own, so that listing them reads no trace. */
async function tables(mode: IDBTransactionMode): Promise<IDBObjectStore[]> {
  const names = ["contents", "names"];
  if (!database) {
    const request = indexedDB.open("rndv", 1);
    request.addEventListener("upgradeneeded", () => names.map((name) => request.result.createObjectStore(name)));
    database = answer(request);
  }
  const transaction = (await database).transaction(names, mode);
  return names.map((name) => transaction.objectStore(name));
}

export const newKey = (): string => `${Date.now().toString(36)}${Math.random().toString(36).slice(2, 6)}`;

export async function keep(key: string, kept: Kept): Promise<void> {
  const [contents, names] = await tables("readwrite");
  contents.put(kept, key);
  names.put(kept.name, key);
  await new Promise((resolve, reject) => {
    contents.transaction.addEventListener("complete", resolve);
    contents.transaction.addEventListener("abort", () => reject(contents.transaction.error));
  });
}

export async function recall(key: string): Promise<Kept | undefined> {
  return answer((await tables("readonly"))[0].get(key));
}

export async function forget(key: string): Promise<void> {
  await Promise.all((await tables("readwrite")).map((table) => answer(table.delete(key))));
}

export async function listKept(): Promise<{ key: string; name: string }[]> {
  const [, table] = await tables("readonly");
  const [keys, names] = await Promise.all([answer(table.getAllKeys()), answer(table.getAll())]);
  return keys.map((key, i) => ({ key: String(key), name: names[i] }));
}
