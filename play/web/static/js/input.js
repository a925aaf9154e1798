// Input goes where it was aimed, or nowhere.

const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 16;

let pressed = null; // the last click, if it was on a button
let stray = false;

/** Whether this is the second half of a double click, whose first half took its button away. */
function fallsThrough({ timeStamp, clientX, clientY, target }) {
  if (!pressed || timeStamp - pressed.timeStamp > DOUBLE_CLICK_MS) return false;
  const near = Math.hypot(clientX - pressed.clientX, clientY - pressed.clientY) < DOUBLE_CLICK_PIXELS;
  return near && !pressed.button.contains(target);
}

function drop(event) {
  event.stopPropagation();
  // Cancelling a pointer event would hide the mouse event after it, which is the one that opens a list.
  if (!event.type.startsWith("pointer")) event.preventDefault();
}

function screenClick(event) {
  const { timeStamp, clientX, clientY, target } = event;
  const byPointer = event.detail > 0;
  // Buttons are dimmed with aria-disabled, as `disabled` would take the focus from them.
  if ((stray && byPointer) || target.closest("[aria-disabled=true]")) return drop(event);
  const button = target.closest("button, a");
  if (byPointer) pressed = button && { button, timeStamp, clientX, clientY };
}

export function screenInput() {
  addEventListener("pointerdown", (event) => (stray = fallsThrough(event)), true);
  for (const type of ["pointerdown", "mousedown", "pointerup"]) {
    addEventListener(type, (event) => stray && drop(event), true);
  }
  addEventListener("click", screenClick, true);
}
