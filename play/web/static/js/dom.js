// Building the page. Strings become text nodes and are never parsed, so names stay text.

const CONTROLS = "a, button, input, select";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const title = (word) => word[0].toUpperCase() + word.slice(1);
export const percent = (share, digits = 0) => (share == null ? "–" : `${(100 * share).toFixed(digits)}%`);
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const isUsable = (node) => node !== document.body && !node.disabled && !node.closest("[hidden]");

/**
 * Replace what `node` holds, unless it would look the same, and keep the focus in its place.
 * Returns whether it did. Listeners are not compared, so they must depend only on what the markup shows.
 */
export function redraw(node, ...children) {
  const next = fill(node.cloneNode(), {}, children);
  if (next.isEqualNode(node)) return false;
  const focused = [...node.querySelectorAll(CONTROLS)].indexOf(document.activeElement);
  node.replaceChildren(...next.childNodes);
  node.querySelectorAll(CONTROLS)[focused]?.focus({ preventScroll: true });
  return true;
}

/** Offer `items` ({id, label, group?}), with `chosen` selected. */
export function setOptions(select, items, chosen) {
  // Training adds files every few seconds, and new options would close the list under the pointer.
  if (CSS.supports("selector(:open)") && select.matches(":open")) return;
  const groups = new Map();
  for (const { id, label, group } of items) {
    if (!groups.has(group)) groups.set(group, []);
    groups.get(group).push(html("option", { value: id }, label));
  }
  redraw(
    select,
    [...groups].flatMap(([label, options]) => (label ? html("optgroup", { label }, options) : options)),
  );
  if (select.value !== String(chosen)) select.value = chosen;
}

/** Pass on each valid number as it is typed, and say what is wrong with one that is left invalid. */
export function watchNumber(input, onNumber) {
  input.oninput = () => input.validity.valid && onNumber(input.valueAsNumber);
  input.onchange = () => input.reportValidity();
}

export function tableParts(headings, rows) {
  return [
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        headings.map((heading) => html("th", { scope: "col" }, heading)),
      ),
    ),
    html(
      "tbody",
      {},
      rows.map((row) =>
        html(
          "tr",
          {},
          row.map((cell) => html("td", {}, cell)),
        ),
      ),
    ),
  ];
}

export function download(name, text) {
  const url = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  html("a", { href: url, download: name.replace(/[\\/:*?"<>|]/g, "_") }).click();
  setTimeout(() => URL.revokeObjectURL(url), 10_000);
}
