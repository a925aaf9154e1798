// What the page asks the server, and the little that it remembers itself.

export class Refusal extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export async function ask(path, body, method = body === undefined ? "GET" : "POST") {
  let response;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`/api/${path}`, { method, headers, body: JSON.stringify(body) });
  } catch {
    throw new Refusal("The server does not answer. Start `baghzero serve` again, then reload this page.");
  }
  const answer = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw new Refusal(answer.error, response.status);
  return answer;
}

/** Like `ask`, but null for something that no longer exists. */
export const find = (path) => ask(path).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** Agents, rule sets, records and the ladder. Training adds checkpoints, so it is read again on each view. */
export const catalog = {};
export const refreshCatalog = async () => Object.assign(catalog, await ask("catalog"));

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

export async function readFile(file) {
  if (file.size > catalog.max_request_bytes) {
    throw new Refusal(`${file.name} is larger than ${catalog.max_request_bytes >> 10} KiB. Split it.`);
  }
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = bytes[0] === 0xff || bytes[1] === 0 ? "utf-16le" : bytes[0] === 0xfe || bytes[0] === 0 ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}
