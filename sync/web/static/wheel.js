// The front page: turning points at a track at once, and it sounds when the wheel rests.

import { byId, get } from "./api.js";
import { Circle } from "./circle.js";
import { Dial } from "./dial.js";
import { listen } from "./gestures.js";
import { refresh } from "./pages.js";
import { showBranches, showTrack } from "./panel.js";
import { sound } from "./sound.js";

const REST_MS = 150;
const EASING_MS = matchMedia("(prefers-reduced-motion)").matches ? 1 : 70;
const TRACKS_AT_FULL_ZOOM = 22;

export async function mount(root, signal) {
  const outline = await get("/api/wheel");
  if (signal.aborted) return;
  const circle = new Circle(outline, redraw, () => signal.aborted || refresh());
  const dial = new Dial(byId("dial"), circle);
  const asked = Number.parseInt(new URLSearchParams(location.search).get("at"));
  let followed = sound.output.track?.id;
  const aim = { position: asked >= 0 ? asked : (sound.output.track?.position ?? 0), zoom: 1 };
  let [turning, unheard, frame, restTimer] = [false, false, null, null];
  dial.position = aim.position;

  const pointed = () => circle.track(Math.round(aim.position));

  function redraw() {
    const since = performance.now();
    frame ??= requestAnimationFrame(() => {
      frame = null;
      if (!signal.aborted) draw(1 - Math.exp(-Math.max(performance.now() - since, 16) / EASING_MS));
    });
  }

  function restyle() {
    dial.measure();
    redraw();
  }

  function draw(share) {
    const track = pointed();
    const goal = turning ? aim.position : Math.round(aim.position);
    const near =
      Math.abs(dial.angle(goal + 0.5)) + Math.abs(Math.log(aim.zoom / dial.zoom)) < 0.002;
    dial.position += (goal - dial.position) * (near ? 1 : share);
    dial.zoom *= (aim.zoom / dial.zoom) ** (near ? 1 : share);
    if (track) showTrack(dial, track, turning);
    root.classList.toggle("seeking", !track);
    showBranches(dial, Math.round(aim.position), knob);
    if (track && !turning) {
      if (unheard && track.id !== sound.output.track?.id) sound.output.point(track);
      unheard = false;
    }
    dial.draw();
    if (!near) redraw();
  }

  function moveTo(position) {
    [aim.position, turning, unheard] = [position, true, true];
    clearTimeout(restTimer);
    restTimer = setTimeout(() => {
      turning = false;
      redraw();
    }, REST_MS);
    redraw();
  }

  function zoomTo(zoom) {
    aim.zoom = Math.max(1, Math.min(zoom, circle.size / TRACKS_AT_FULL_ZOOM));
    redraw();
  }

  const shortestWay = (position) =>
    circle.wrap(position - aim.position + circle.size / 2) - circle.size / 2;

  const knob = {
    turn: (angle) => moveTo(aim.position + (angle * circle.size) / (2 * Math.PI * dial.zoom)),
    tap: (angle) => moveTo(Math.floor(dial.positionAt(angle))),
    step: (tracks) => moveTo(Math.round(aim.position) + tracks),
    stepRegion(direction) {
      const here = Math.round(aim.position);
      Object.assign(dial, aim); // the regions as they are about to be shown
      const gaps = dial.shown().map(({ start }) => circle.wrap(direction * (start - here) - 1) + 1);
      moveTo(here + direction * Math.min(...gaps));
    },
    zoomBy: (factor) => zoomTo(aim.zoom * factor),
    zoomTo: (region) => zoomTo((0.6 * circle.size) / region.size),
    play: () => pointed() && sound.output.play(pointed()),
    pause: () => (sound.output.track ? sound.output.pause() : knob.play()),
  };

  function follow() {
    const { track } = sound.output;
    if (!track || track.id === followed) return;
    followed = track.id;
    if (!unheard && track.position !== null) aim.position += shortestWay(track.position);
    redraw();
  }

  listen(dial.canvas, knob);
  byId("hub-play").onclick = knob.play;
  byId("zoom-in").onclick = () => knob.zoomBy(2);
  byId("zoom-out").onclick = () => knob.zoomBy(0.5);
  sound.addEventListener("change", follow, { signal });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", restyle, { signal });
  new ResizeObserver(restyle).observe(dial.canvas);
  if (!document.activeElement.matches("input"))
    dial.canvas.focus({ preventScroll: true, focusVisible: false });
}
