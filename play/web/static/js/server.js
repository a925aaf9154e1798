// What the page asks the server, and the little that it remembers itself.

/** `status` is HTTP's, or 0 if the server was not reached. */
export class Refusal extends Error {
  name = "Refusal";

  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

/** Agents, rule sets, runs, records and the ladder. Its `edition` rises when it changes or the server returns. */
export const catalog = { edition: 0 };
let lastCatalog = null;

export async function ask(path, body, { method = body === undefined ? "GET" : "POST", signal } = {}) {
  const headers = { "Content-Type": "application/json" };
  const request = { method, headers, signal, body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, request).catch(() => null);
  if (!response) {
    if (!signal?.aborted) lastCatalog = null;
    throw new Refusal("The server does not answer. Start it again, and this page will carry on.");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw new Refusal(answer?.error ?? "The server failed. Its terminal may say why.", response.status);
}

/** Like `ask`, but null for something that no longer exists. */
export const find = (path, body) =>
  ask(path, body).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export async function refreshCatalog() {
  const answer = await ask("catalog");
  if (JSON.stringify(answer) !== lastCatalog) catalog.edition++;
  lastCatalog = JSON.stringify(answer);
  Object.assign(catalog, answer);
}

/** The rule set on offer with this id, or else the server's own. */
export const rulesNamed = (wanted) =>
  catalog.rules.find(({ id }) => id === wanted) ??
  catalog.rules.find(({ id }) => id === catalog.default_rules);

export function remember(key, value) {
  localStorage.setItem(`baghzero.1.${key}`, JSON.stringify(value));
}

export function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(`baghzero.1.${key}`));
  } catch {
    return null;
  }
}

export async function readFile(file, mostBytes = catalog.max_import_bytes) {
  if (file.size > mostBytes)
    throw new Refusal(`${file.name} is larger than ${mostBytes >> 10} KiB. Split it.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding =
    bytes[0] === 0xff || bytes[1] === 0
      ? "utf-16le"
      : bytes[0] === 0xfe || bytes[0] === 0
        ? "utf-16be"
        : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}
