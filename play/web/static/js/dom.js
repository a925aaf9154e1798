// Building the page. Strings become text nodes and are never parsed, so names stay text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const title = (word) => word[0].toUpperCase() + word.slice(1);
export const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Offer `items` ({id, label, group?}), keeping `wanted` selected if it is among them. */
export function setOptions(select, items, wanted = select.value) {
  select.replaceChildren();
  const parents = new Map([[undefined, select]]);
  for (const { id, label, group } of items) {
    if (!parents.has(group)) parents.set(group, select.appendChild(html("optgroup", { label: group })));
    parents.get(group).append(html("option", { value: id }, label));
  }
  if (items.some(({ id }) => id === wanted)) select.value = wanted;
}

export function tableParts(headings, rows) {
  return [
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, row.map((cell) => html("td", {}, cell))))),
  ];
}

export function download(name, text) {
  const url = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  html("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 10_000);
}
