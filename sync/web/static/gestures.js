// Pointer, scroll and keys on the dial, as calls on `knob`. Angles are clockwise from the top.

import { onKeys } from "./keys.js";

const TAP_PIXELS = 6;
const ZOOM_STEP = 2;

// The hub lies over the canvas, so their parent takes the gestures.
export function listen(canvas, knob, signal) {
  const area = canvas.parentElement;
  const pointers = new Map();
  let travelled = 0;

  function angleOf({ clientX, clientY }) {
    const box = canvas.getBoundingClientRect();
    return Math.atan2(clientX - box.x - box.width / 2, box.y + box.height / 2 - clientY);
  }

  const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

  area.onpointerdown = (event) => {
    if (event.target === canvas) canvas.setPointerCapture(event.pointerId);
    if (event.isPrimary) pointers.clear();
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, event);
  };

  area.onpointermove = (event) => {
    const before = pointers.get(event.pointerId);
    if (!before || !event.buttons) return;
    const other = [...pointers.values()].find((each) => each !== before);
    pointers.set(event.pointerId, event);
    travelled += distance(event, before);
    if (travelled > TAP_PIXELS) canvas.setPointerCapture(event.pointerId); // and so is no click
    const turned = angleOf(before) - angleOf(event);
    if (other) knob.zoomBy((1 + distance(event, other)) / (1 + distance(before, other)));
    else if (travelled > TAP_PIXELS) knob.turn(Math.atan2(Math.sin(turned), Math.cos(turned)));
  };

  area.onpointerup = (event) => {
    const isTap = pointers.delete(event.pointerId) && travelled <= TAP_PIXELS;
    if (isTap && event.target === canvas) knob.tap(angleOf(event));
  };

  area.onpointercancel = (event) => pointers.delete(event.pointerId);

  area.onwheel = (event) => {
    event.preventDefault();
    if (event.ctrlKey) knob.zoomBy(2 ** Math.max(-1, Math.min(1, -event.deltaY / 60)));
    else knob.turn((event.deltaX + event.deltaY) / 1200);
  };

  const step = (event, direction) => (event.shiftKey ? knob.stepRegion : knob.step)(direction);
  const [closer, further] = [ZOOM_STEP, 1 / ZOOM_STEP].map((factor) => () => knob.zoomBy(factor));
  const actions = {
    ArrowRight: (event) => step(event, 1),
    ArrowLeft: (event) => step(event, -1),
    PageDown: () => knob.stepRegion(1),
    PageUp: () => knob.stepRegion(-1),
    ArrowUp: closer,
    ArrowDown: further,
    "+": closer,
    "-": further,
    Enter: knob.play,
    " ": knob.pause,
  };
  onKeys(actions, { signal, capture: true });
}
