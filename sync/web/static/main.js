// What every page does: links, forms and buttons, as their data- attributes ask.

import { byId, get, post, toast } from "./api.js";
import "./bar.js";
import { onKeys } from "./keys.js";
import { refresh, start, visit } from "./pages.js";
import { player } from "./player.js";
import "./wheel.js"; // at once, since a browser never retries a module that failed to load

const formAddress = (form) =>
  `${form.getAttribute("action")}?${new URLSearchParams(new FormData(form))}`;
const idsIn = (button) => button.dataset.play.split(" ").map(Number);

// Runs one task at a time, skipping inputs that were overtaken but never the last.
function latestOnly(task) {
  let waiting, busy;
  return async (value) => {
    waiting = value;
    while (waiting && !busy) {
      [value, waiting, busy] = [waiting, null, true];
      await task(value).finally(() => (busy = false));
    }
  };
}

const update = latestOnly((form) => {
  const record = location.pathname === form.getAttribute("action") ? "replaceState" : "pushState";
  return visit(formAddress(form), { part: form.dataset.live, stay: true, record });
});

const suggest = latestOnly(async (input) => {
  const path = input.dataset.suggest === "folders" ? "/api/setup/folders" : "/api/search";
  const { folders, artists } = await get(path, { q: input.value });
  const names = folders ?? artists.map(({ name }) => name);
  input.list?.replaceChildren(...names.map((name) => new Option(name)));
});

function follow(event, link) {
  const href = link.getAttribute("href");
  link.closest("[popover]")?.hidePopover();
  if (link.hasAttribute("target") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (href === "#main") byId("main").focus();
  else visit(href, { stay: "stay" in link.dataset });
}

function playFrom(button) {
  const list = [...button.closest("ol").querySelectorAll("[data-play]")];
  player.play(list.slice(list.indexOf(button)).flatMap(idsIn));
}

function fields(form) {
  const value = (input) =>
    ({ checkbox: input.checked, number: input.valueAsNumber })[input.type] ?? input.value;
  return Object.fromEntries([...form.querySelectorAll("input")].map((i) => [i.name, value(i)]));
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("a[href], [data-play], [data-queue], [data-post]");
  if (!control || control.ariaDisabled === "true") return;
  if (control.dataset.play) playFrom(control);
  else if (control.dataset.queue) player.enqueue(control.dataset.queue);
  else if (control.dataset.post)
    post(control.dataset.post, JSON.parse(control.dataset.body)).then(() => refresh());
  else follow(event, control);
});

document.addEventListener("input", ({ target }) => {
  if (target.form?.dataset.live) update(target.form);
  if ("suggest" in target.dataset) suggest(target);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.method === "post") post(form.getAttribute("action"), fields(form));
  else visit(formAddress(form));
});

onKeys({ "/": () => byId("search").elements.q.select() });
addEventListener("unhandledrejection", (event) => toast(event.reason.message));
start();
