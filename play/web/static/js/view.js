// A view has one state, a few plain values. The address spells it, and all that is shown follows from it.

import { isUsable } from "./dom.js";
import { Refusal, recall, refreshCatalog, remember } from "./server.js";

const ADDRESS_RETRY_MS = 1000;
const views = new Map();

export const currentView = () => views.get(location.hash.slice(1).split("?")[0]) ?? views.get("play");

/** Show what the address says. One without a query stands for the view as it was left. */
export async function followAddress() {
  const view = currentView();
  const query = location.hash.split("?")[1];
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  for (const each of views.values()) {
    each.root.hidden = each !== view;
    document
      .querySelector(`nav [href="#${each.name}"]`)
      .setAttribute("aria-current", each === view && "page");
  }
  scrollTo(0, 0);
  view.root.setAttribute("aria-busy", true);
  try {
    await view.enter(query);
  } finally {
    view.root.removeAttribute("aria-busy");
  }
}

export class View {
  /** What `load` gave for the state. */
  data = null;
  /** Something said in passing, such as a refusal or a hint. The next change ends it. */
  remark = {};
  #parts;
  #retry;
  #loads = Promise.resolve();

  /**
   * `subject` and `settings` hold the state's defaults. A change of subject needs `load(state)`, which asks
   * the server; `fit(state, data)` then corrects the state.
   * A `live` view shows what may change while the catalog does not.
   */
  constructor(name, parts) {
    this.#parts = { subject: {}, settings: {}, fit: () => ({}), ...parts };
    this.name = name;
    this.live = parts.live;
    this.root = document.getElementById(name);
    this.root.inert = true;
    this.state = this.#parse(recall(`view.${name}`) ?? "");
    views.set(name, this);
  }

  get isOpen() {
    return currentView() === this;
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  named(name) {
    return this.part(`[name="${name}"]`);
  }

  /** If the state cannot be shown, the view stays as it was, or else starts afresh. */
  enter(query) {
    return this.#inTurn(async () => {
      await refreshCatalog();
      this.remark = {};
      try {
        await this.#load(query === undefined ? this.state : this.#parse(query));
      } catch (error) {
        if (error instanceof Refusal && error.status)
          await this.#load({}).catch(() => this.#load(this.#parts.subject));
        throw error;
      }
    });
  }

  /**
   * Go to this view with a new entry in the browser's history, so that Back undoes it. A person who has left
   * the view that they `askedIn`, while the server answered, stays where they are.
   */
  visit(changes, askedIn = currentView()) {
    if (askedIn !== currentView()) return this.change(changes);
    history.pushState(null, "", `#${this.name}?${this.#query({ ...this.state, ...changes })}`);
    return followAddress();
  }

  /** A change that the server refuses leaves the state as it was. */
  async change(changes, remark = {}) {
    this.remark = remark;
    const needsLoad = Object.keys(changes).some((key) => key in this.#parts.subject);
    if (needsLoad) await this.#inTurn(() => this.#load(changes));
    else this.#adopt(changes);
  }

  refresh() {
    return this.#inTurn(() => this.#load({}));
  }

  tell(remark) {
    this.remark = remark;
    this.draw();
  }

  draw() {
    if (!this.data || !this.isOpen) return;
    const focused = document.activeElement;
    this.root.inert = false;
    this.#parts.draw(this.state, this.data, this.remark);
    const lost = focused !== document.body && !isUsable(document.activeElement);
    if (lost) this.part("h1")?.focus({ preventScroll: true });
  }

  /** Loads take turns, so that an answer never overtakes a later one. */
  #inTurn(work) {
    const done = this.#loads.then(work);
    this.#loads = done.catch(() => {});
    return done;
  }

  async #load(changes) {
    this.data = await this.#parts.load({ ...this.state, ...changes });
    this.#adopt(changes);
  }

  #adopt(changes) {
    const state = { ...this.state, ...changes };
    this.state = { ...state, ...this.#parts.fit(state, this.data) };
    remember(`view.${this.name}`, this.#query(this.state));
    this.#writeAddress();
    this.draw();
  }

  /** Browsers refuse to change the address many times a second, as dragging a slider would. */
  #writeAddress() {
    const hash = `#${this.name}?${this.#query(this.state)}`;
    if (!this.isOpen || location.hash === hash) return;
    try {
      history.replaceState(null, "", hash);
    } catch {
      // tried again below
    }
    if (location.hash === hash) return;
    clearTimeout(this.#retry);
    this.#retry = setTimeout(() => this.#writeAddress(), ADDRESS_RETRY_MS);
  }

  get #defaults() {
    return Object.entries({ ...this.#parts.subject, ...this.#parts.settings });
  }

  #query(state) {
    const changed = this.#defaults.filter(([key, usual]) => state[key] !== usual);
    return String(new URLSearchParams(changed.map(([key]) => [key, state[key]])));
  }

  #parse(query) {
    const given = new URLSearchParams(query);
    const read = (text, usual) => {
      if (typeof usual === "boolean") return text === "true";
      return typeof usual === "number" ? Math.max(0, Math.floor(Number(text)) || 0) : text;
    };
    return Object.fromEntries(
      this.#defaults.map(([key, usual]) => [key, given.has(key) ? read(given.get(key), usual) : usual]),
    );
  }
}
