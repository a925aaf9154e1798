// A double click is one act, and a dimmed button takes none.

const REPEATABLE = ".stepper, input:not([type=checkbox]), textarea";

let first = null; // where the first click of a double click went

function drop(event) {
  event.stopPropagation();
  event.preventDefault();
}

/** The first click may have closed a dialog, and the second must not open a list that lay below it. */
function screenPress(event) {
  if (event.detail < 2) first = event.target;
  else if (event.target !== first) drop(event);
}

function screenClick(event) {
  const repeated = event.detail > 1 && !event.target.closest(REPEATABLE)?.contains(first);
  // Buttons are dimmed with aria-disabled, as `disabled` would take the focus from them.
  if (repeated || event.target.closest("[aria-disabled=true]")) drop(event);
}

export function screenInput() {
  addEventListener("mousedown", screenPress, true);
  addEventListener("click", screenClick, true);
}
