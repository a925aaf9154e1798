// What is drawn around the pieces: legal moves, the last move, and advice.

import { svg } from "./dom.js";

function mark(kind, tag, shape, width) {
  return svg(
    "g",
    { class: `mark ${kind}` },
    svg(tag, { ...shape, class: "under", "stroke-width": width + 6 }),
    svg(tag, { ...shape, class: "over", "stroke-width": width }),
  );
}

const ring = (kind, { x, y }, r, width) => mark(kind, "circle", { cx: x, cy: y, r }, width);

/** The piece that is picked up, if any, and where `moves` lead. */
export function choiceMarks({ points, radius }, selected, moves) {
  const marks = selected === null ? [] : [ring("selected", points[selected], 1.12 * radius, 10)];
  for (const move of moves) {
    const size = move.origin === null ? 5 : 9;
    marks.push(ring("legal", points[move.target], size, 2 * size));
    if (move.over !== null) marks.push(ring("legal", points[move.target], 0.6 * radius, 6));
  }
  return marks;
}

export function lastMoveMarks({ points, radius }, { origin, target, over }) {
  const marks = [ring("last", points[target], 1.09 * radius, 5)];
  if (origin !== null) marks.push(ring("last", points[origin], 0.45 * radius, 4));
  if (over !== null) {
    const { x, y } = points[over];
    const arm = 0.36 * radius;
    const d = `M${x - arm} ${y - arm}l${2 * arm} ${2 * arm}M${x + arm} ${y - arm}l${-2 * arm} ${2 * arm}`;
    marks.push(mark("taken", "path", { d }, 9));
  }
  return marks;
}

function tag(kind, { x, y }, size, label) {
  return svg(
    "g",
    { class: `tag ${kind}` },
    svg("circle", { cx: x, cy: y, r: size }),
    svg("text", { x, y, "font-size": size * Math.min(1.05, 2.6 / label.length) }, label),
  );
}

function placementNote({ points, radius }, { move, weight, label, kind = "advice" }) {
  const point = points[move.target];
  if (!label) return { shape: ring(kind, point, 0.7 * radius, 10) };
  return { tag: tag(kind, point, radius * (0.45 + 0.4 * Math.sqrt(weight)), label) };
}

function arrowNote({ points, radius }, { move, weight, label, kind = "advice" }) {
  const from = points[move.origin];
  const to = points[move.target];
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const [dx, dy] = [(to.x - from.x) / length, (to.y - from.y) / length];
  const at = (along, aside = 0) => ({
    x: from.x + along * dx - aside * dy,
    y: from.y + along * dy + aside * dx,
  });
  const path = (...corners) => `M${corners.map(({ x, y }) => `${x} ${y}`).join("L")}`;
  const tail = Math.min(0.8 * radius, 0.35 * length);
  const tip = length - 14;
  const barb = 14 + 14 * weight;
  const d = path(at(tail), at(tip)) + path(at(tip - barb, 0.8 * barb), at(tip), at(tip - barb, -0.8 * barb));
  // Labels sit on the shaft, since several arrows may end on one point. A jump's sits past its goat.
  const labelled = at((move.over === null ? 0.53 : 0.76) * length);
  return {
    shape: mark(kind, "path", { d }, 6 + 11 * weight),
    tag: label && tag(kind, labelled, Math.max(21, 0.44 * radius), label),
  };
}

/** `notes` are {move, weight, label, kind}. The first lies on top, and every label above every arrow. */
export function noteMarks(rules, notes) {
  const drawn = notes
    .map((note) => (note.move.origin === null ? placementNote : arrowNote)(rules, note))
    .reverse();
  return [...drawn.map(({ shape }) => shape), ...drawn.map(({ tag }) => tag)].filter(Boolean);
}
