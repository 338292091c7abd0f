// What the hub and the lists beside the wheel say about the place under the needle.

import { byId } from "./api.js";
import { player } from "./player.js";
import { fill, linkArtist, row, trackRow } from "./rows.js";

const AHEAD = 4;

// While the wheel turns, a thumbnail stands in for the cover and the list of tracks waits.
export function showTrack(dial, track, turning) {
  const { circle, canvas } = dial;
  if (canvas.ariaValueNow !== String(track.position)) {
    canvas.ariaValueNow = track.position;
    canvas.ariaValueText = [track.title, track.artist].filter(Boolean).join(", ");
    byId("hub-title").textContent = track.title;
    linkArtist(byId("hub-artist"), track);
  }
  const cover = turning ? circle.cover(track.position)?.src : `/covers/${track.id}`;
  if (cover && byId("hub-cover").getAttribute("src") !== cover) byId("hub-cover").src = cover;
  if (turning) return;
  const places = Array.from(
    { length: Math.min(AHEAD, circle.size - 1) },
    (_, i) => track.position + i + 1,
  );
  const ahead = places.map((position) => circle.track(position)).filter(Boolean);
  fill(
    "ahead",
    ahead.map(({ id }) => id),
    () => ahead.map((track, index) => trackRow(track, `ahead-${index}`)),
  );
}

export function showBranches(dial, position, knob) {
  const path = dial.circle.path(position);
  fill("branches", path.at(-1).address, () => path.map((region) => branchRow(dial, region, knob)));
}

function branchRow(dial, region, knob) {
  const level = region.level + 1;
  const item = row("branch-row");
  const [zoom, shuffle] = item.children;
  const [dot, name, count] = zoom.children;
  if (level) dot.style.background = dial.colour(region);
  item.style.setProperty("--level", level);
  name.textContent = region.name;
  count.textContent = region.size.toLocaleString("en");
  Object.assign(zoom, {
    id: `zoom-${level}`,
    title: "Zoom to it",
    onclick: () => knob.zoomTo(region),
  });
  Object.assign(shuffle, { id: `shuffle-${level}`, title: `Shuffle ${region.name}` });
  shuffle.onclick = () => {
    const decade = byId("decade")?.value;
    player.send(`shuffle ${region.address || "all"}${decade ? ` decade:${decade}` : ""}`);
  };
  return item;
}
