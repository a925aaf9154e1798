// Views, designs, and a last place for errors to show.

import * as analyse from "./analyse.js";
import { html, title } from "./dom.js";
import * as play from "./play.js";
import * as profile from "./profile.js";
import { Refusal, catalog, recall, refreshCatalog, remember } from "./server.js";
import * as watch from "./watch.js";

const VIEWS = { play, watch, analyse, profile };
const alertLine = document.querySelector("#alert"), designs = document.querySelector("#designs");

addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof Refusal) event.preventDefault();
  alertLine.textContent = event.reason.message;
  alertLine.hidden = false;
});
addEventListener("pointerdown", () => (alertLine.hidden = true));

function setDesign(design) {
  document.documentElement.dataset.design = design;
  remember("design", design);
  for (const button of designs.children) button.setAttribute("aria-pressed", button.name === design);
  dispatchEvent(new Event("design"));
}

async function route() {
  const name = Object.keys(VIEWS).find((view) => location.hash === `#${view}`) ?? "play";
  for (const [each, view] of Object.entries(VIEWS)) {
    document.getElementById(each).hidden = each !== name;
    const link = document.querySelector(`nav [href="#${each}"]`);
    if (each === name) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
    if (each !== name) view.leave?.();
  }
  scrollTo(0, 0);
  await VIEWS[name].enter();
}

refreshCatalog().then(() => {
  designs.append(...catalog.designs.map((name) => html("button", { name, onclick: () => setDesign(name) }, title(name))));
  setDesign(catalog.designs.includes(recall("design")) ? recall("design") : catalog.designs[0]);
  addEventListener("hashchange", () => refreshCatalog().finally(route));
  return route();
});
