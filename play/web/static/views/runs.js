// A training run: its checkpoints with their grades, and any two of them against each other.

import { trend } from "../js/chart.js";
import { html, percent, redraw, setOptions, tableParts, title, watchNumber } from "../js/dom.js";
import { listRecords } from "../js/records.js";
import { catalog, find } from "../js/server.js";
import { View } from "../js/view.js";
import { openInWatch, startMatch } from "./watch.js";

const SIDES = ["goat", "tiger"];

const view = new View("runs", {
  subject: { run: "" },
  settings: { goat: "", tiger: "", sims: 400 },
  live: true,
  /** The first run stands in for one that was deleted. */
  async load({ run }) {
    const id = (catalog.runs.find(({ id }) => id === run) ?? catalog.runs[0])?.id;
    const found = id && (await find(`runs/${id}`));
    return found ? { id, ...found } : { id: "", checkpoints: [] };
  },
  fit: (_, { id }) => ({ run: id }),
  draw,
});

const isBest = ({ agent }) => catalog.agents.some(({ id, best }) => best && id === agent);

/** Unless others are chosen, the best checkpoint meets the earliest of the rest. A lone one has no tiger. */
function seatsOf(state, checkpoints) {
  const kept = checkpoints.filter(({ agent }) => agent);
  const chosen = (side) => kept.find(({ agent }) => agent === state[side]);
  const free = kept.filter((row) => row !== chosen("tiger"));
  const goat = chosen("goat") ?? free.find(isBest) ?? free[0] ?? kept[0];
  return { goat, tiger: chosen("tiger") ?? kept.findLast((row) => row !== goat) };
}

const rounded = (figure) => (figure == null ? "–" : String(Math.round(figure)).replace("-", "−"));

function cellsOf(row, seats) {
  const { iteration, agent, seconds, optimal, optimal_low: low, optimal_high: high, rating } = row;
  const seat = (side) =>
    html("input", {
      type: "radio",
      name: side,
      value: agent,
      checked: seats[side] === row && "",
      "aria-label": `Checkpoint ${iteration} as ${side}s`,
      onchange: () => view.change({ [side]: agent }),
    });
  return [
    html(
      "span",
      {},
      `#${iteration} `,
      isBest(row) && html("b", { class: "best" }, "best"),
      seconds != null && html("small", {}, `${(seconds / 60).toFixed(1)} min`),
    ),
    html(
      "span",
      {},
      percent(optimal, 1),
      low != null &&
        high != null &&
        html("small", {}, `${(100 * low).toFixed(1)}–${(100 * high).toFixed(1)}`),
    ),
    rounded(rating),
    ...SIDES.map(seat),
  ];
}

/** Pruned checkpoints keep their place on a curve. */
function curve(checkpoints, figure, label, scale) {
  const rows = checkpoints.filter((row) => row[figure] != null).reverse();
  if (!rows.length) return html("p", { class: "note" }, "The run has logged none.");
  const places = rows.map(({ iteration }) => iteration);
  return [
    trend({ label, values: rows.map((row) => row[figure]), places, ...scale }),
    html("p", { class: "note" }, `Iterations ${places[0]} to ${places.at(-1)}.`),
  ];
}

function draw(state, { id, label, rules, checkpoints, records }) {
  view.part(".none").hidden = Boolean(id);
  for (const part of view.root.querySelectorAll(".of-run")) part.hidden = !id;
  if (!id) return;
  setOptions(view.named("run"), catalog.runs, id);
  view.part(".of-run h1").textContent = label;
  view.part(".rules").textContent = `Rules: ${rules.label}`;
  const seats = seatsOf(state, checkpoints);
  const rows = checkpoints.filter(({ agent }) => agent).map((row) => cellsOf(row, seats));
  redraw(
    view.part("table"),
    tableParts(["Checkpoint", "Optimal", "Rating", ...SIDES.map((side) => `${title(side)}s`)], rows),
  );
  redraw(
    view.part(".grades"),
    curve(checkpoints, "optimal", "Optimal moves at each evaluation", {
      step: 0.02,
      format: percent,
      most: 1,
    }),
  );
  redraw(
    view.part(".ratings"),
    curve(checkpoints, "rating", "Rating at each evaluation", { step: 50, format: rounded }),
  );
  const name = (side) => (seats[side] ? `#${seats[side].iteration}` : "Minimax");
  view.named("pit").textContent = `Watch ${name("goat")} v ${name("tiger")}`;
  const recorded = catalog.records.filter(({ id }) => records.includes(id));
  view.named("record").parentNode.hidden = !recorded.length;
  listRecords(view.named("record"), recorded);
  const sims = view.named("sims");
  sims.max = catalog.agents.find(({ network }) => network)?.budget.most;
  if (sims !== document.activeElement) sims.value = state.sims;
}

view.named("run").onchange = ({ target: { value } }) => view.act(() => view.change({ run: value }));
view.named("record").onchange = ({ target: { value } }) => view.act(() => openInWatch({ file: value }, view));
watchNumber(view.named("sims"), (sims) => view.change({ sims }));
view.part("form").onsubmit = (event) => {
  event.preventDefault();
  view.act(() => {
    const { state, data } = view;
    const { goat, tiger } = seatsOf(state, data.checkpoints);
    const agent = (row) => (row ? { id: row.agent, budget: state.sims } : { id: "minimax" });
    return view.isOpen && startMatch(data.rules.id, agent(goat), agent(tiger), view);
  });
};
