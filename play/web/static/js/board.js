// The board: it draws what the server sent and reports what was tried. It knows no rules.

import { html, svg } from "./dom.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DRAG_DISTANCE = 18; // in board units, of which the board is 1000 wide

export const stillness = matchMedia("(prefers-reduced-motion: reduce)");
export const design = () => document.documentElement.dataset.design;
export const pieceImage = (side, style = design()) => `/art/${style}/${side}.svg`;

function mark(kind, tag, shape, width) {
  return svg("g", { class: `mark ${kind}` },
    svg(tag, { ...shape, class: "under", "stroke-width": width + 6 }),
    svg(tag, { ...shape, class: "over", "stroke-width": width }));
}

const ring = (kind, { x, y }, r, width) => mark(kind, "circle", { cx: x, cy: y, r }, width);

export class Board {
  #selected = null;
  #press = null;
  #pieces = new Map();
  #shown = null;

  /** `onMove` is given the name of each move tried, legal or not. */
  constructor(root, onMove) {
    this.onMove = onMove;
    this.surface = html("img", { alt: "", draggable: "false" });
    this.layers = Object.fromEntries(["marks", "pieces", "notes", "points"].map((name) => [name, svg("g", { class: name })]));
    this.picture = svg("svg", { viewBox: "0 0 1000 1000", role: "group", "aria-label": "Board" }, Object.values(this.layers));
    root.append(html("div", { class: "frame" }, this.surface, this.picture));
    addEventListener("design", () => this.#shown && this.#draw());
    if (!onMove) return;
    this.picture.addEventListener("pointerdown", (event) => this.#down(event));
    this.picture.addEventListener("pointermove", (event) => this.#drag(event));
    this.picture.addEventListener("pointerup", (event) => this.#up(event));
    this.picture.addEventListener("pointercancel", () => this.#release());
    this.picture.addEventListener("keydown", (event) => this.#key(event));
    // Screen readers click without a pointer.
    this.picture.addEventListener("click", (event) => event.detail === 0 && this.#activate(this.#pointOf(event)));
    // Not every browser honours touch-action on a shape, and a dragged piece must not scroll the page.
    this.picture.addEventListener("touchmove", (event) => this.#press?.piece && event.preventDefault(), { passive: false });
  }

  /** `legal` is empty when the viewer may not move. `notes` are {move, weight, label, kind}. */
  show(rules, frame, { legal = [], notes = [] } = {}) {
    const before = this.#shown;
    this.#shown = { rules, frame, legal, notes };
    if (before?.rules.id !== rules.id) this.#layOut();
    const changed = before?.frame.position !== frame.position;
    if (changed || !legal.length) this.#selected = null;
    const dropped = this.dropped === frame.move?.name;
    if (changed || this.#press?.dragging !== true) this.#draw();
    if (!changed) return;
    this.dropped = null;
    if (frame.move && before?.frame.ply === frame.ply - 1 && !dropped) this.#animate(frame.move);
  }

  get #points() {
    return this.#shown.rules.points;
  }

  #layOut() {
    const r = 1.15 * this.#shown.rules.radius;
    this.layers.points.replaceChildren(...this.#points.map(({ name, x, y }, index) => svg("circle", {
      cx: x, cy: y, r, class: "point", "data-point": name,
      role: this.onMove ? "button" : "img", tabindex: this.onMove && (index ? -1 : 0),
    })));
  }

  #draw() {
    const { rules, frame, legal, notes } = this.#shown;
    const { points, radius } = rules;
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
      if (!this.#pieces.has(point)) this.#pieces.set(point, this.layers.pieces.appendChild(svg("image", { "data-side": side })));
      const piece = this.#pieces.get(point);
      if (piece.getAttribute("href") !== pieceImage(side)) piece.setAttribute("href", pieceImage(side));
      this.#put(piece, points[point]);
    }

    const offered = legal.filter((move) => move.origin === this.#selected);
    const marks = frame.move ? this.#trace(frame.move) : [];
    if (this.#selected !== null) marks.push(ring("selected", points[this.#selected], 1.12 * radius, 10));
    for (const move of notes.length && this.#selected === null ? [] : offered) {
      const size = move.origin === null ? 5 : 9;
      marks.push(ring("legal", points[move.target], size, 2 * size));
      if (move.over !== null) marks.push(ring("legal", points[move.target], 0.6 * radius, 6));
    }
    this.layers.marks.replaceChildren(...marks);
    const drawn = this.#selected === null ? notes.map((note) => this.#note(note)).reverse() : [];
    this.layers.notes.replaceChildren(...drawn.flatMap(({ arrow }) => arrow ?? []), ...drawn.flatMap(({ tag }) => tag ?? []));

    [...this.layers.points.children].forEach((node, point) => {
      const target = offered.some((move) => move.target === point);
      node.classList.toggle("playable", target);
      node.classList.toggle("movable", legal.some((move) => move.origin === point));
      const state = point === this.#selected ? ", selected" : target ? ", legal move" : "";
      node.setAttribute("aria-label", `${points[point].name}, ${wanted.get(point) ?? "empty"}${state}`);
    });
  }

  #put(piece, { x, y }) {
    const half = 1.2 * this.#shown.rules.radius;
    for (const [name, value] of Object.entries({ x: x - half, y: y - half, width: 2 * half, height: 2 * half })) {
      piece.setAttribute(name, value);
    }
  }

  #trace({ origin, target, over }) {
    const { points, radius } = this.#shown.rules;
    const marks = [ring("last", points[target], 1.09 * radius, 5)];
    if (origin !== null) marks.push(ring("last", points[origin], 0.45 * radius, 4));
    if (over !== null) {
      const { x, y } = points[over], arm = 0.36 * radius;
      marks.push(mark("taken", "path", { d: `M${x - arm} ${y - arm}L${x + arm} ${y + arm}M${x + arm} ${y - arm}L${x - arm} ${y + arm}` }, 9));
    }
    return marks;
  }

  #note({ move, weight, label, kind = "advice" }) {
    const { points, radius } = this.#shown.rules;
    let { x, y } = points[move.target], arrow = null;
    let size = radius * (0.45 + 0.4 * Math.sqrt(weight));
    if (move.origin !== null) {
      const from = points[move.origin], length = Math.hypot(x - from.x, y - from.y);
      const [dx, dy] = [(x - from.x) / length, (y - from.y) / length];
      const tail = Math.min(0.8 * radius, 0.35 * length), [tipX, tipY] = [x - 14 * dx, y - 14 * dy], barb = 14 + 14 * weight;
      const head = `M${tipX - barb * (dx + 0.8 * dy)} ${tipY - barb * (dy - 0.8 * dx)}L${tipX} ${tipY}l${-barb * (dx - 0.8 * dy)} ${-barb * (dy + 0.8 * dx)}`;
      arrow = mark(kind, "path", { d: `M${from.x + tail * dx} ${from.y + tail * dy}L${tipX} ${tipY}${head}` }, 6 + 11 * weight);
      // Labels sit on the shaft, since several arrows may end on one point. A jump's sits past its goat.
      const along = (move.over === null ? 0.53 : 0.76) * length;
      [x, y, size] = [from.x + along * dx, from.y + along * dy, Math.max(21, 0.44 * radius)];
    } else if (!label) {
      arrow = ring(kind, { x, y }, 0.7 * radius, 10);
    }
    const tag = label ? svg("g", { class: `tag ${kind}` },
      svg("circle", { cx: x, cy: y, r: size }),
      svg("text", { x, y, "font-size": size * (label.length > 2 ? 0.8 : 1.05) }, label)) : null;
    return { arrow, tag };
  }

  #animate({ origin, target }) {
    if (stillness.matches) return;
    const to = this.#points[target], from = origin === null ? { x: to.x, y: to.y - 30 } : this.#points[origin];
    const start = { transform: `translate(${from.x - to.x}px, ${from.y - to.y}px)`, opacity: origin === null ? 0 : 1 };
    this.#pieces.get(target).animate([start, { transform: "none", opacity: 1 }], { duration: 230, easing: "ease-out" });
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
    const start = this.#place(event), point = this.#nearest(start);
    this.#press = { start, point, dragging: false, piece: this.#isOwn(point) ? this.#pieces.get(point) : null };
    this.picture.setPointerCapture(event.pointerId);
  }

  #drag(event) {
    const press = this.#press, place = this.#place(event);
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
    const press = this.#press, point = press && this.#nearest(this.#place(event));
    if (!press) return;
    this.#press = null;
    if (!press.dragging) return point === press.point && this.#activate(point);
    if (point === press.point) return this.#draw();
    this.#selected = null;
    if (point < 0) return this.#draw();
    this.#put(press.piece, this.#points[point]);
    this.dropped = this.#points[press.point].name + this.#points[point].name;
    this.onMove(this.dropped);
  }

  #release() {
    this.#press = this.#selected = null;
    this.#draw();
  }

  #activate(point) {
    if (point < 0) return;
    const origin = this.#selected, placing = this.#shown.legal.some((move) => move.origin === null);
    const selecting = this.#isOwn(point) && !placing;
    this.#selected = selecting && point !== origin ? point : null;
    this.#draw();
    if (!selecting) this.onMove((origin === null ? "" : this.#points[origin].name) + this.#points[point].name);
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
    const from = this.#points[point], nodes = this.layers.points.children;
    const costs = this.#points.map(({ x, y }) => {
      const ahead = (x - from.x) * dx + (y - from.y) * dy, aside = Math.abs((x - from.x) * dy - (y - from.y) * dx);
      return ahead > 1 ? ahead + 3 * aside : Infinity;
    });
    const least = Math.min(...costs);
    if (least === Infinity) return;
    const next = nodes[costs.indexOf(least)];
    for (const node of nodes) node.setAttribute("tabindex", node === next ? 0 : -1);
    next.focus();
  }
}
