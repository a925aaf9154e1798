// A view has one state, a few plain values. The address spells it, and all that is shown follows from it.
//
// Input and requests follow one rule: whatever changes a view takes its turn there, through `act`, and meets
// the state that the acts before it left. So no input is lost to a slow answer, and no answer overtakes
// another. What may take long (a search, or catching up) is asked out of turn, and its answer is used only
// if the view is still as it was.

import { isUsable } from "./dom.js";
import { Refusal, catalog, recall, refreshCatalog, remember } from "./server.js";

const ADDRESS_RETRY_MS = 1000;
const views = new Map();

export const currentView = () => views.get(location.hash.slice(1).split("?")[0]) ?? views.get("play");

function reveal(view) {
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  for (const each of views.values()) {
    each.root.hidden = each !== view;
    document
      .querySelector(`nav [href="#${each.name}"]`)
      .setAttribute("aria-current", each === view && "page");
  }
  scrollTo(0, 0);
  view.draw();
}

/** Show what the address says. One without a query stands for the view as it was left. */
export function followAddress({ newURL = location.href } = {}) {
  const [name, query] = new URL(newURL).hash.slice(1).split("?");
  const view = views.get(name) ?? views.get("play");
  reveal(view);
  return view.enter(query);
}

export class View {
  /** What `load` gave for the state. */
  data = null;
  /** Something said in passing, such as a refusal or a hint. The next change ends it. */
  remark = {};
  #parts;
  #retry;
  #lastAct = Promise.resolve();
  #acts = 0; // that have not finished
  #addresses = 0; // that wait to be shown
  #changes = 0;
  #edition; // of the catalog, at the last load

  /**
   * `subject` and `settings` hold the state's defaults. A change of subject needs `load(state, entering)`,
   * which asks the server; `fit(state, data)` then corrects the state.
   * A `live` view shows what may change while the catalog does not.
   */
  constructor(name, parts) {
    this.#parts = { subject: {}, settings: {}, fit: () => ({}), ...parts };
    this.name = name;
    this.root = document.getElementById(name);
    this.root.inert = true;
    this.state = this.#parse(recall(`view.${name}`) ?? "");
    views.set(name, this);
  }

  /** Whether the person is here, and not on their way to another address. */
  get isOpen() {
    return currentView() === this && !this.#addresses;
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  named(name) {
    return this.part(`[name="${name}"]`);
  }

  /** Do `work` once the earlier acts are done. It must not wait for a later act of this view. */
  act(work) {
    this.#acts++;
    this.root.setAttribute("aria-busy", true);
    const done = this.#lastAct
      .then(work)
      .finally(() => --this.#acts || this.root.removeAttribute("aria-busy"));
    this.#lastAct = done.catch(() => {});
    return done.then(); // a promise of its own, so that a failure that nobody awaits is reported
  }

  /** Make pressing a button an act. It lapses if an earlier one, such as the same, takes the button away. */
  onPress(name, work) {
    const button = this.named(name);
    button.onclick = () => this.act(() => button.hidden || work());
  }

  /** If the state cannot be shown, the view stays as it was, or else starts afresh. */
  enter(query) {
    const wanted = query === undefined ? {} : this.#parse(query);
    if (query !== undefined) {
      this.#addresses++;
      this.root.inert = true; // the picture is of another game, so input aimed at it would go astray
    }
    return this.act(async () => {
      try {
        await refreshCatalog();
        this.remark = {};
        await this.#load(wanted, true);
      } catch (error) {
        if (error instanceof Refusal && error.status)
          await this.#load({}, true).catch(() => this.#load(this.#parts.subject));
        throw error;
      } finally {
        if (query !== undefined) this.#addresses--;
        if (this.data) this.#adopt({});
      }
    });
  }

  /**
   * Within an act of the view `from`, go to this one with a new entry in the browser's history, so that Back
   * undoes it. A person who has left `from` meanwhile stays where they are.
   */
  visit(changes, from) {
    const arrive = async () => {
      const data = await this.#parts.load({ ...this.state, ...changes });
      const follows = from.isOpen;
      if (follows) history.pushState(null, "", `#${this.name}`);
      this.remark = {};
      this.#adopt(changes, data);
      if (follows) reveal(this);
    };
    return from === this ? arrive() : this.act(arrive);
  }

  /** A change of subject belongs in an act. One that the server refuses leaves the state as it was. */
  async change(changes, remark = {}) {
    this.remark = remark;
    if (Object.keys(changes).some((key) => key in this.#parts.subject)) await this.#load(changes);
    else this.#adopt(changes);
  }

  /** Within an act, show `data` that the server has sent, or else load it afresh. */
  async update(data, remark = this.remark) {
    this.remark = remark;
    if (data) this.#adopt({}, data);
    else await this.#load({});
  }

  /** Load what may have changed unasked. */
  async catchUp() {
    if (this.#acts) return;
    if (!this.data) return followAddress();
    const { edition } = catalog;
    if (!this.#parts.live && this.#edition === edition) return;
    const before = this.#changes;
    const overtaken = () => this.#acts || this.#changes !== before;
    const data = await this.#parts.load(this.state).catch((error) => overtaken() || Promise.reject(error));
    if (overtaken()) return;
    this.#edition = edition;
    this.#adopt({}, data);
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

  async #load(changes, entering = false) {
    const { edition } = catalog;
    this.#adopt(changes, await this.#parts.load({ ...this.state, ...changes }, entering));
    this.#edition = edition;
  }

  #adopt(changes, data = this.data) {
    const state = { ...this.state, ...changes };
    this.#changes++;
    this.data = data;
    this.state = { ...state, ...this.#parts.fit(state, data) };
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
