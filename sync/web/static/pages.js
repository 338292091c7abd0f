// Moving between pages without a reload, so that the music goes on.

import { byId, request } from "./api.js";

let latest = 0;
let leaving = new AbortController();

// An element with data-view="NAME" is run by NAME.js, until `signal` is aborted.
export function start() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  for (const element of document.querySelectorAll("[data-view]")) {
    import(`./${element.dataset.view}.js`).then(
      (view) => signal.aborted || view.mount(element, signal),
    );
  }
  for (const element of document.querySelectorAll("[data-load]")) {
    load(element.dataset.load).then((page) => {
      const part = page.getElementById(element.id) ?? page.querySelector(".empty");
      keepingFocus(() => element.replaceChildren(...part.childNodes));
    });
  }
  const graph = byId("graph");
  graph?.scrollTo((graph.scrollWidth - graph.clientWidth) / 2, 0);
}

// `part` is the ID of what to replace. To `stay` is to keep the scroll position and the focus.
export async function visit(url, { part = "main", stay = false, record = "pushState" } = {}) {
  const ticket = ++latest;
  const page = await load(url);
  if (ticket !== latest) return;
  if (record) history[record](null, "", url);
  if (!page.getElementById(part)) part = "main";
  document.title = page.title;
  keepingFocus(() => {
    for (const id of [part, "sections"])
      byId(id).replaceChildren(...page.getElementById(id).childNodes);
  });
  if (part === "main") start();
  if (stay) return;
  scrollTo(0, 0);
  byId("main").focus({ preventScroll: true });
}

// Reloads the page. Parts that load late stay in view meanwhile, so that it doesn't jump.
export async function refresh() {
  const late = [...document.querySelectorAll("[data-load]")];
  const focused = document.activeElement.id;
  await visit(location.href, { stay: true, record: null });
  for (const old of late) byId(old.id)?.replaceChildren(...old.childNodes);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

export function keepingFocus(change) {
  const { id } = document.activeElement;
  change();
  if (id && document.activeElement === document.body) byId(id)?.focus({ preventScroll: true });
}

async function load(url) {
  const response = await request(url);
  if (response.status === 401) location.assign(url);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}
