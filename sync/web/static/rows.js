// The rows of the lists that scripts fill.

import { address, byId } from "./api.js";
import { keepingFocus } from "./pages.js";
import { player } from "./player.js";

export const row = (template) => byId(template).content.firstElementChild.cloneNode(true);

// A list is rebuilt only when it differs, so that a click in progress isn't lost.
export function fill(id, keys, rows) {
  if (byId(id).dataset.keys === String(keys)) return;
  byId(id).dataset.keys = keys;
  keepingFocus(() => byId(id).replaceChildren(...rows()));
}

export function trackRow(track, id) {
  const item = row("track-row");
  const [play, enqueue] = item.children;
  Object.assign(play, { id, onclick: () => player.play([track.id]) });
  enqueue.dataset.queue = track.id;
  item.querySelector("img").src = `/covers/${track.id}?small=1`;
  item.querySelector("b").textContent = track.title;
  item.querySelector(".names span").textContent = track.artist;
  return item;
}

export function linkArtist(link, track) {
  link.textContent = track.artist;
  if (track.main_artist) link.href = address("/artist", { name: track.main_artist });
  else link.removeAttribute("href");
}
