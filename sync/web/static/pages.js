// Moving between pages without a reload, so that the music goes on, and keeping them up to date.

import { byId, read } from "./api.js";
import { player } from "./player.js";

const SCROLLERS = "html, .scrolling .tracks";

let latest = 0; // the number of the latest visit
let arrived = 0;
let leaving = new AbortController();
let isFollowing = false;
const followed = {};
// Where each entry of the history was scrolled to. The browser's own memory acts too early.
const places = new Map();
let entry = Math.random();
history.scrollRestoration = "manual";
history.replaceState(entry, "");

// An element with data-view="NAME" is run by NAME.js, until `signal` is aborted.
// Resolves once the parts that load late are there.
export async function start() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  for (const element of document.querySelectorAll("[data-view]")) {
    import(`./${element.dataset.view}.js`).then(
      (view) => signal.aborted || view.mount(element, signal),
    );
  }
  const graph = byId("graph");
  graph?.scrollTo((graph.scrollWidth - graph.clientWidth) / 2, 0);
  const late = [...document.querySelectorAll("[data-load]")].map(async (element) => {
    const page = await load(element.dataset.load, () => !signal.aborted);
    const part = page?.getElementById(element.id) ?? page?.querySelector(".empty");
    if (part) keepingFocus(() => element.replaceChildren(...part.childNodes));
  });
  await Promise.all(late);
}

// `part` is the ID of what to replace. To `stay` is to keep the scroll position and the focus.
export async function visit(url, { part = "main", stay = false, record = "pushState" } = {}) {
  const ticket = ++latest;
  const page = await load(url, () => ticket === latest);
  if (ticket !== latest) return;
  arrived = ticket;
  places.set(entry, scrollers().map(({ scrollTop }) => scrollTop));
  if (record === "pushState") entry = Math.random();
  if (record) history[record](entry, "", url);
  else entry = history.state;
  const loading = replace(page, part);
  if (!stay) {
    scrollTo(0, 0);
    byId("main").focus({ preventScroll: true });
  }
  follow();
  if (record) return;
  const tops = places.get(entry) ?? [];
  const restore = () => scrollers().forEach((each, index) => (each.scrollTop = tops[index] ?? 0));
  restore();
  await loading;
  if (ticket === latest) restore();
}

// Loads a part again, unless the user is on the way to another page.
export async function refresh(part = "main") {
  const ticket = latest;
  const page = arrived === ticket && (await load(location.href, () => ticket === latest));
  if (!page || ticket !== latest) return false;
  // Parts that load late stay in view meanwhile, so that the page doesn't jump.
  keepingFocus(() => {
    for (const old of part === "main" ? document.querySelectorAll("[data-load]") : [])
      page.getElementById(old.id)?.replaceChildren(...old.childNodes);
    replace(page, part);
  });
  return true;
}

export function keepingFocus(change) {
  const { id } = document.activeElement;
  change();
  if (id && document.activeElement === document.body) byId(id)?.focus({ preventScroll: true });
}

const scrollers = () => [...document.querySelectorAll(SCROLLERS)];

function replace(page, part) {
  if (!page.getElementById(part) || !byId(part)) part = "main";
  document.title = page.title;
  keepingFocus(() => {
    for (const id of part === "main" ? [part, "sections"] : [part])
      byId(id).replaceChildren(...page.getElementById(id).childNodes);
  });
  return part === "main" && start();
}

// Refreshes a part whose mark is not the server's, once for each mark that is pushed.
async function follow() {
  const { marks } = player.pushed;
  const outdated = [...document.querySelectorAll("[data-follows]")]
    .map(({ dataset }) => dataset)
    .map(({ follows, mark, part }) => ({ mark, part, now: marks[follows], key: follows + part }))
    .filter(({ mark, now }) => now !== undefined && now !== mark)
    .find(({ now, key }) => followed[key] !== latest + now);
  if (!outdated || isFollowing) return;
  isFollowing = true;
  const ticket = latest;
  const isDone = await refresh(outdated.part).finally(() => (isFollowing = false));
  if (isDone) followed[outdated.key] = ticket + outdated.now;
  if (arrived === latest) follow();
}

async function load(url, isWanted) {
  const reply = await read(url, isWanted);
  return reply && new DOMParser().parseFromString(reply.text, "text/html");
}

addEventListener("popstate", () => visit(location.href, { stay: true, record: null }));
player.addEventListener("change", follow);
