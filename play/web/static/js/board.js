// The board: it draws what the server sent and reports what was tried. It knows no rules.

import { html, svg } from "./dom.js";
import { choiceMarks, lastMoveMarks, noteMarks } from "./marks.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DRAG_DISTANCE = 18; // in board units, of which the board is 1000 wide

export const stillness = matchMedia("(prefers-reduced-motion: reduce)");
export const design = () => document.documentElement.dataset.design;
export const pieceImage = (side, style = design()) => `/art/${style}/${side}.svg`;

export class Board {
  #selected = null;
  #press = null;
  #tapped = -1;
  #pieces = new Map();
  #shown = null;

  /** `onMove` is given the name of each move tried, legal or not, within an act of `view`. */
  constructor(view, onMove) {
    this.view = view;
    this.onMove = onMove;
    this.surface = html("img", { alt: "", draggable: "false" });
    this.layers = Object.fromEntries(
      ["marks", "pieces", "overlay", "points"].map((name) => [name, svg("g", { class: name })]),
    );
    this.picture = svg(
      "svg",
      { viewBox: "0 0 1000 1000", role: "group", "aria-label": "Board" },
      Object.values(this.layers),
    );
    view.part(".board").append(html("div", { class: "frame" }, this.surface, this.picture));
    if (!onMove) return;
    this.picture.addEventListener("pointerdown", (event) => this.#down(event));
    this.picture.addEventListener("pointermove", (event) => this.#drag(event));
    this.picture.addEventListener("pointerup", (event) => this.#up(event));
    this.picture.addEventListener("pointercancel", () => this.#release());
    this.picture.addEventListener("keydown", (event) => this.#key(event));
    // Screen readers click without a pointer.
    this.picture.addEventListener("click", (event) =>
      this.#activate(event.detail ? this.#tapped : this.#pointOf(event)),
    );
    // Not every browser honours touch-action on a shape, and a dragged piece must not scroll the page.
    this.picture.addEventListener("touchmove", (event) => this.#press?.piece && event.preventDefault(), {
      passive: false,
    });
  }

  /** `legal` is empty when the viewer may not move. `notes` are {move, weight, label, kind}. */
  show(rules, frame, { legal = [], notes = [] } = {}) {
    const before = this.#shown;
    this.#shown = { rules, frame, legal, notes };
    if (before?.rules.id !== rules.id) this.#layOut();
    const changed = before?.frame.position !== frame.position;
    if (changed || !legal.length) this.#selected = null;
    const dropped = this.dropped === frame.move?.name;
    if (changed || !this.#press?.dragging) this.#draw();
    if (!changed) return;
    this.dropped = null;
    if (frame.move && before?.frame.ply === frame.ply - 1 && !dropped) this.#animate(frame.move);
  }

  get #points() {
    return this.#shown.rules.points;
  }

  #layOut() {
    const r = 1.15 * this.#shown.rules.radius;
    this.layers.points.replaceChildren(
      ...this.#points.map(({ name, x, y }, index) =>
        svg("circle", {
          cx: x,
          cy: y,
          r,
          class: "point",
          "data-point": name,
          role: this.onMove ? "button" : "img",
          tabindex: this.onMove && (index ? -1 : 0),
        }),
      ),
    );
  }

  #draw() {
    const { rules, frame, legal, notes } = this.#shown;
    const { points } = rules;
    const source = `/art/${design()}/boards/${rules.id}.svg`;
    if (this.surface.getAttribute("src") !== source) this.surface.src = source;

    // Pieces are kept between drawings, so that a slide in progress goes on.
    const wanted = new Map();
    for (const side of ["goat", "tiger"]) for (const point of frame[`${side}s`]) wanted.set(point, side);
    for (const [point, piece] of this.#pieces) {
      if (wanted.get(point) === piece.dataset.side) continue;
      piece.remove();
      this.#pieces.delete(point);
    }
    for (const [point, side] of wanted) {
      if (!this.#pieces.has(point))
        this.#pieces.set(point, this.layers.pieces.appendChild(svg("image", { "data-side": side })));
      const piece = this.#pieces.get(point);
      if (piece.getAttribute("href") !== pieceImage(side)) piece.setAttribute("href", pieceImage(side));
      this.#put(piece, points[point]);
    }

    const offered = legal.filter((move) => move.origin === this.#selected);
    const showsNotes = notes.length > 0 && this.#selected === null;
    const last = frame.move ? lastMoveMarks(rules, frame.move) : [];
    this.layers.marks.replaceChildren(
      ...last,
      ...choiceMarks(rules, this.#selected, showsNotes ? [] : offered),
    );
    this.layers.overlay.replaceChildren(...(showsNotes ? noteMarks(rules, notes) : []));

    [...this.layers.points.children].forEach((node, point) => {
      const target = offered.some((move) => move.target === point);
      node.classList.toggle("playable", target);
      node.classList.toggle(
        "movable",
        legal.some((move) => move.origin === point),
      );
      const state = point === this.#selected ? ", selected" : target ? ", legal move" : "";
      node.setAttribute("aria-label", `${points[point].name}, ${wanted.get(point) ?? "empty"}${state}`);
    });
  }

  #put(piece, { x, y }) {
    const half = 1.2 * this.#shown.rules.radius;
    for (const [name, value] of Object.entries({
      x: x - half,
      y: y - half,
      width: 2 * half,
      height: 2 * half,
    })) {
      piece.setAttribute(name, value);
    }
  }

  #animate({ origin, target }) {
    if (stillness.matches) return;
    const to = this.#points[target];
    const from = origin === null ? { x: to.x, y: to.y - 30 } : this.#points[origin];
    const start = {
      transform: `translate(${from.x - to.x}px, ${from.y - to.y}px)`,
      opacity: origin === null ? 0 : 1,
    };
    this.#pieces
      .get(target)
      .animate([start, { transform: "none", opacity: 1 }], { duration: 230, easing: "ease-out" });
  }

  #pointOf(event) {
    return [...this.layers.points.children].indexOf(event.target);
  }

  #place(event) {
    const { left, top, width } = this.picture.getBoundingClientRect();
    return { x: (1000 * (event.clientX - left)) / width, y: (1000 * (event.clientY - top)) / width };
  }

  /** The point nearest to a pointer, or -1: fingers are wider than the points. */
  #nearest({ x, y }) {
    const distances = this.#points.map((point) => Math.hypot(point.x - x, point.y - y));
    const least = Math.min(...distances);
    return least < 1.4 * this.#shown.rules.radius ? distances.indexOf(least) : -1;
  }

  #isOwn(point) {
    const { frame, legal } = this.#shown;
    return legal.length > 0 && frame[`${frame.turn}s`].includes(point);
  }

  #down(event) {
    if (!this.#shown || event.button !== 0) return;
    const start = this.#place(event);
    const point = this.#nearest(start);
    this.#press = {
      start,
      point,
      dragging: false,
      piece: this.#isOwn(point) ? this.#pieces.get(point) : null,
    };
    this.picture.setPointerCapture(event.pointerId);
  }

  #drag(event) {
    const press = this.#press;
    const place = this.#place(event);
    if (!press?.piece) return;
    if (!press.dragging && Math.hypot(place.x - press.start.x, place.y - press.start.y) > DRAG_DISTANCE) {
      press.dragging = true;
      this.#selected = press.point;
      this.#draw();
      this.layers.pieces.append(press.piece);
    }
    if (press.dragging) this.#put(press.piece, place);
  }

  #up(event) {
    const press = this.#press;
    const point = press && this.#nearest(this.#place(event));
    if (!press) return;
    this.#press = null;
    this.#tapped = point === press.point && !press.dragging ? point : -1;
    if (point === press.point) return this.#draw();
    this.#selected = null;
    if (point < 0 || press.point < 0) return this.#draw();
    // A piece that did not follow the pointer may be free to move by the time that this has its turn.
    const move = this.#points[press.point].name + this.#points[point].name;
    if (press.dragging) {
      this.#put(press.piece, this.#points[point]);
      this.dropped = move;
    }
    this.view.act(() => this.onMove(move));
  }

  #release() {
    this.#press = this.#selected = null;
    this.#draw();
  }

  /** What a point means depends on the moves before it, so it too waits its turn. */
  #activate(point) {
    if (point >= 0) this.view.act(() => this.#choose(point));
  }

  #choose(point) {
    const origin = this.#selected;
    const placing = this.#shown.legal.some((move) => move.origin === null);
    const selecting = this.#isOwn(point) && !placing;
    this.#selected = selecting && point !== origin ? point : null;
    this.#draw();
    if (selecting) return;
    return this.onMove((origin === null ? "" : this.#points[origin].name) + this.#points[point].name);
  }

  #key(event) {
    const point = this.#pointOf(event);
    if (point < 0) return;
    if (event.key === "Enter" || event.key === " ") this.#activate(point);
    else if (event.key === "Escape") this.#release();
    else if (event.key in DIRECTIONS) this.#focusNext(point, ...DIRECTIONS[event.key]);
    else return;
    event.preventDefault();
  }

  #focusNext(point, dx, dy) {
    const from = this.#points[point];
    const nodes = this.layers.points.children;
    const costs = this.#points.map(({ x, y }) => {
      const ahead = (x - from.x) * dx + (y - from.y) * dy;
      const aside = Math.abs((x - from.x) * dy - (y - from.y) * dx);
      return ahead > 1 ? ahead + 3 * aside : Infinity;
    });
    const least = Math.min(...costs);
    if (least === Infinity) return;
    const next = nodes[costs.indexOf(least)];
    for (const node of nodes) node.setAttribute("tabindex", node === next ? 0 : -1);
    next.focus();
  }
}
