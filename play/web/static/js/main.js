// The start: the views, the designs, a place for errors, and keeping up with the server.

import "../views/analyse.js";
import "../views/play.js";
import "../views/profile.js";
import "../views/runs.js";
import "../views/watch.js";
import { html, redraw, title } from "./dom.js";
import { screenInput } from "./input.js";
import { Refusal, catalog, recall, refreshCatalog, remember } from "./server.js";
import { currentView, followAddress } from "./view.js";

const CATCH_UP_MS = 4000;
const banner = document.querySelector("#alert");
let serverWasLost = false; // whether that is what the banner says

function setDesign(design) {
  document.documentElement.dataset.design = design;
  remember("design", design);
  const button = (name) =>
    html(
      "button",
      { name, "aria-pressed": String(name === design), onclick: () => setDesign(name) },
      title(name),
    );
  redraw(document.querySelector("#designs"), catalog.designs.map(button));
  currentView().draw();
}

/** Training adds and prunes checkpoints, other tabs play on, and the server may be started again. */
async function catchUp() {
  if (document.hidden) return;
  await refreshCatalog();
  if (serverWasLost) banner.hidden = true;
  serverWasLost = false;
  await currentView().catchUp();
}

addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof Refusal) event.preventDefault();
  banner.textContent = event.reason.message;
  banner.hidden = false;
  serverWasLost = event.reason.status === 0;
});
for (const type of ["pointerdown", "keydown", "hashchange"])
  addEventListener(type, () => (banner.hidden = true), true);
screenInput();
// The token has set its cookie, and should not end up in a bookmark.
if (location.search) history.replaceState(null, "", `/${location.hash}`);

refreshCatalog().then(() => {
  setDesign(catalog.designs.includes(recall("design")) ? recall("design") : catalog.designs[0]);
  addEventListener("hashchange", followAddress);
  addEventListener("focus", catchUp);
  addEventListener("resize", () => currentView().draw());
  setInterval(catchUp, CATCH_UP_MS);
  return followAddress();
});
