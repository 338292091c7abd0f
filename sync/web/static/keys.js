// Keys that work anywhere on a page, except where the focused control needs them.

const TYPED = "input:not([type=range], [type=radio], [type=checkbox])";

// A control that was clicked keeps the focus, but the user doesn't think of it as chosen.
let wasClicked = false;
addEventListener("pointerdown", () => (wasClicked = true), true);
addEventListener("keydown", ({ key }) => key === "Tab" && (wasClicked = false), true);

function needs(control, key) {
  if (control.matches(TYPED)) return true;
  if (key === "/") return false;
  if (key === "Enter") return control.matches("a, button, input, select, summary");
  if (wasClicked) return false;
  return control.matches(key === " " ? "button, input, select, summary" : "input, select");
}

export function onKeys(actions, options) {
  const handle = (event) => {
    const { key, target } = event;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.hasOwn(actions, key) || needs(target, key)) return;
    event.preventDefault();
    if (key === " " && target.matches("button")) target.blur(); // or letting go might press it
    actions[key](event);
  };
  document.addEventListener("keydown", handle, options);
}
