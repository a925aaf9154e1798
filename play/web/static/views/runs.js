// A training run: its checkpoints with their grades, and any two of them against each other.

import { trend } from "../js/chart.js";
import { html, percent, redraw, setOptions, tableParts, title, watchNumber } from "../js/dom.js";
import { ask, catalog } from "../js/server.js";
import { View } from "../js/view.js";
import { startMatch } from "./watch.js";

const SIDES = ["goat", "tiger"];

const view = new View("runs", {
  subject: { run: "" },
  settings: { goat: "", tiger: "", sims: 400 },
  live: true,
  async load({ run }) {
    const id = run || catalog.runs[0]?.id;
    return id ? { id, ...(await ask(`runs/${encodeURIComponent(id)}`)) } : { id: "", checkpoints: [] };
  },
  /** Unless others are chosen, the best checkpoint meets the earliest of the rest. */
  fit(state, { id, checkpoints }) {
    const kept = checkpoints.filter(({ agent }) => agent);
    const chosen = (side) => kept.find(({ agent }) => agent === state[side]);
    const goat = chosen("goat") ?? kept.find(({ best }) => best) ?? kept[0];
    const tiger = chosen("tiger") ?? kept.findLast((row) => row !== goat) ?? goat;
    return { run: id, goat: goat?.agent ?? "", tiger: tiger?.agent ?? "" };
  },
  draw,
});

const rounded = (figure) => (figure == null ? "–" : String(Math.round(figure)).replace("-", "−"));

function cellsOf(row, state) {
  const { iteration, agent, best, seconds, optimal, optimal_low: low, optimal_high: high, rating } = row;
  const seat = (side) =>
    html("input", {
      type: "radio",
      name: side,
      value: agent,
      checked: state[side] === agent && "",
      "aria-label": `Checkpoint ${iteration} as ${side}s`,
      onchange: () => view.change({ [side]: agent }),
    });
  return [
    html(
      "span",
      {},
      `#${iteration} `,
      best && html("b", { class: "best" }, "best"),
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

function draw(state, { id, label, rules, checkpoints }) {
  view.part(".none").hidden = Boolean(id);
  for (const part of view.root.querySelectorAll(".of-run")) part.hidden = !id;
  if (!id) return;
  setOptions(view.named("run"), catalog.runs, id);
  view.part(".of-run h1").textContent = label;
  view.part(".rules").textContent = `Rules: ${rules.label}`;
  const rows = checkpoints.filter(({ agent }) => agent).map((row) => cellsOf(row, state));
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
  const number = (side) => `#${checkpoints.find(({ agent }) => agent === state[side]).iteration}`;
  view.named("pit").textContent = `Watch ${number("goat")} v ${number("tiger")}`;
  const sims = view.named("sims");
  sims.max = catalog.agents.find(({ network }) => network)?.budget.most;
  if (sims !== document.activeElement) sims.value = state.sims;
}

view.named("run").onchange = ({ target }) => view.change({ run: target.value });
watchNumber(view.named("sims"), (sims) => view.change({ sims }));
view.part("form").onsubmit = (event) => {
  event.preventDefault();
  const { state, data } = view;
  return startMatch(data.rules.id, ...SIDES.map((side) => ({ id: state[side], budget: state.sims })));
};
