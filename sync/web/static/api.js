// Talking to the server, and telling the user what went wrong.

export const RETRY_MS = 1000;
const TIMEOUT_MS = 30_000;

export const byId = (id) => document.getElementById(id);

export function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((each) => [name, each]),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

// The request never got an answer. A refusal by the server is an ordinary Error.
export class Unreachable extends Error {
  message = "That didn't reach Tonewheel. Try again.";
}

export async function request(url, { timeout = TIMEOUT_MS, ...options } = {}) {
  let response, text;
  try {
    response = await fetch(url, { signal: AbortSignal.timeout(timeout), ...options });
    text = await response.text();
  } catch {
    throw new Unreachable();
  }
  if (response.status > 501) throw new Unreachable(); // a proxy answers for a server that is gone
  if (response.status === 401) location.reload();
  return { text, ok: response.ok, type: response.headers.get("Content-Type") };
}

// Reading changes nothing, so it is tried until the server answers or it is no longer wanted.
export async function read(url, isWanted = () => true) {
  for (;;) {
    const reply = await request(url).catch(() => null);
    if (reply || !isWanted()) return reply;
    await pause(RETRY_MS);
  }
}

export const get = async (path, query) => data(await read(address(path, query)));

export async function post(path, body = {}, options = {}) {
  const headers = { "Content-Type": "application/json" };
  return data(
    await request(path, { method: "POST", headers, body: JSON.stringify(body), ...options }),
  );
}

export function data({ text, ok, type }) {
  if (ok) return JSON.parse(text);
  throw new Error(type === "application/json" ? JSON.parse(text).error : text);
}

let fading;

export function toast(message) {
  byId("toast").textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => byId("toast").replaceChildren(), 5000);
}
