// What every page does: links, forms and buttons, as their data- attributes ask.

import { byId, get, post, toast } from "./api.js";
import "./bar.js";
import { refresh, start, visit } from "./pages.js";
import { sound } from "./sound.js";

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
  const { artists } = await get("/api/search", { q: input.value });
  input.list?.replaceChildren(...artists.map(({ name }) => new Option(name)));
});

function follow(event, link) {
  const href = link.getAttribute("href");
  if (link.hasAttribute("target") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (href === "#main") byId("main").focus();
  else visit(href, { stay: "stay" in link.dataset });
}

async function playFrom(button) {
  const list = [...button.closest("ol").querySelectorAll("[data-play]")];
  const [id, ...rest] = list.slice(list.indexOf(button)).flatMap(idsIn);
  await sound.output.play(await get("/api/track", { id }), rest);
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("a[href], [data-play], [data-post]");
  if (!control) return;
  if (control.dataset.play) playFrom(control);
  else if (control.dataset.post)
    post(control.dataset.post, JSON.parse(control.dataset.body)).then(refresh);
  else follow(event, control);
});

document.addEventListener("input", ({ target }) => {
  if (target.form?.dataset.live) update(target.form);
  if ("suggest" in target.dataset) suggest(target);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  visit(formAddress(event.target));
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  byId("search").elements.q.select();
});

addEventListener("popstate", () => visit(location.href, { stay: true, record: null }));
addEventListener("unhandledrejection", (event) => toast(event.reason.message));
start();
