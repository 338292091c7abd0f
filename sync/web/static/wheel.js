// The front page: turning points at a track at once, and it sounds when the wheel rests.

import { byId, get } from "./api.js";
import { Circle } from "./circle.js";
import { Dial } from "./dial.js";
import { listen } from "./gestures.js";
import { showBranches, showTrack } from "./panel.js";
import { player } from "./player.js";

const REST_MS = 150;
const EASING_MS = matchMedia("(prefers-reduced-motion)").matches ? 1 : 70;
const TRACKS_AT_FULL_ZOOM = 22;

export async function mount(root, signal) {
  const [outline] = await Promise.all([get("/api/wheel"), player.ready]);
  if (signal.aborted) return;
  const circle = new Circle(outline, redraw);
  const dial = new Dial(byId("dial"), circle);
  const asked = Number.parseInt(new URLSearchParams(location.search).get("at"));
  // The place is shown once. After Back or a new wheel, the hub shows what sounds.
  history.replaceState(history.state, "", "/");
  const sounding = () => player.state.track?.position ?? null;
  const aim = { position: asked >= 0 ? asked : (sounding() ?? 0), zoom: 1 };
  let followed = sounding();
  let [turning, unheard, unanswered, frame, restTimer] = [false, false, 0, null, null];
  dial.position = aim.position;

  const pointed = () => circle.track(Math.round(aim.position));

  // Not in a frame, since a hidden tab draws none.
  async function point() {
    const track = pointed();
    if (!track || turning || !unheard || signal.aborted) return;
    unheard = false;
    unanswered++;
    await player.send(`point #${track.id}`);
    unanswered--;
    followed = null; // the player may have passed over the track, or not got the command
    follow();
  }

  function redraw() {
    point();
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
    if (track) byId("hub-play").ariaDisabled = null;
    showBranches(dial, Math.round(aim.position), knob);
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
    turn: (angle) => moveTo(aim.position + (angle * circle.size) / (2 * Math.PI * aim.zoom)),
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
    play: () => pointed() && player.play([pointed().id]),
    pause: () => (player.state.track ? player.pause() : knob.play()),
  };

  function follow() {
    if (unheard || unanswered || sounding() === null || sounding() === followed) return;
    followed = sounding();
    // A slow turn keeps its fraction of a track.
    if (circle.wrap(Math.round(aim.position)) !== followed) aim.position += shortestWay(followed);
    redraw();
  }

  listen(dial.canvas, knob, signal);
  byId("hub-play").onclick = knob.play;
  byId("zoom-in").onclick = () => knob.zoomBy(2);
  byId("zoom-out").onclick = () => knob.zoomBy(0.5);
  player.addEventListener("change", follow, { signal });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", restyle, { signal });
  new ResizeObserver(restyle).observe(dial.canvas);
  if (!document.activeElement.matches("input"))
    dial.canvas.focus({ preventScroll: true, focusVisible: false });
}
