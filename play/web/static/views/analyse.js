// An agent's view of each position of a game, beside the exact results if the table is there.
// A variation leaves the game after `from` plies with the moves of `line`. `main` shows the game meanwhile.

import { chart } from "../js/chart.js";
import { agrees } from "../js/dialogs.js";
import { html, percent, redraw, tableParts, title } from "../js/dom.js";
import { AgentPicker } from "../js/picker.js";
import { findGame, importGames, keep } from "../js/records.js";
import { Refusal, ask } from "../js/server.js";
import { Stage, legalMoves } from "../js/stage.js";
import { View } from "../js/view.js";
import { Analyst } from "./analyst.js";
import { exportGame } from "./export.js";

const MAX_ARROWS = 6;
const MIN_SHARE = 0.02;
const LAYERS = { visits: "Visits", policy: "Policy", value: "Value", best: "Best", exact: "Exact" };
const NO_VARIATION = { from: 0, line: "", main: false };
const OPENING_PLY = 1e6; // stands for a finished game's first position, and for another's last

const view = new View("analyse", {
  subject: { file: "", game: 0, rules: "", ...NO_VARIATION },
  settings: { ply: 0, analyst: "", layer: "visits" },
  async load(state) {
    const { games, source } = await findGame(state);
    const timeline = await ask("timeline", inVariation(state) ? withVariation(source, state) : source);
    return { games, source, timeline };
  },
  fit: ({ ply }, { timeline }) => ({
    ply: ply === OPENING_PLY && timeline.ending ? 0 : Math.min(ply, timeline.frames.length - 1),
  }),
  draw,
});
const stage = new Stage(view, {
  onMove: tryMove,
  onGame: (game) => open({ file: view.state.file, game }, view),
});
const picker = new AgentPicker(view.part(".picker"), "Analyst", (analyst) => view.change({ analyst }), {
  evaluating: true,
});
const analyst = new Analyst(view);

const inVariation = ({ line, main }) => Boolean(line) && !main;
const result = (value) => ["loss", "draw", "win"][value + 1];
const signed = (value) => `${value < -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

function withVariation(source, { from, line }) {
  const { Result, Reason, ...headers } = source.headers;
  const moves = [...source.moves.slice(0, from), ...line.split(".")];
  const shared = Object.entries(source.annotations ?? {}).filter(([ply]) => ply <= from);
  return { ...source, headers, moves, annotations: Object.fromEntries(shared) };
}

function notesOf({ moves, line }, layer) {
  if (layer === "best") return line.length ? [{ move: moves[0], weight: 0.7 }] : [];
  if (layer === "exact") {
    return moves.map((move) => ({
      move,
      weight: 0.05,
      kind: result(move.exact),
      label: title(result(move.exact))[0],
    }));
  }
  if (layer === "value") {
    return moves
      .filter(({ value }) => value != null)
      .sort((a, b) => b.value - a.value)
      .slice(0, MAX_ARROWS)
      .map((move) => ({ move, weight: 0.8, label: signed(move.value).replace("0.", ".") }));
  }
  const total = moves.reduce((sum, move) => sum + move[layer], 0);
  return moves
    .map((move) => ({
      move,
      weight: move[layer] / total,
      label: layer === "policy" ? percent(move.policy) : String(move.visits),
    }))
    .filter(({ weight }) => weight >= MIN_SHARE)
    .sort((a, b) => b.weight - a.weight)
    .slice(0, MAX_ARROWS);
}

function describe(verdict, turn) {
  if (!verdict) return "Thinking…";
  const other = turn === "goat" ? "tiger" : "goat";
  const exact = { 1: `${turn}s win`, 0: "a draw", "-1": `${other}s win` }[verdict.exact];
  const estimate = verdict.value != null && `${signed(verdict.value)} for the ${turn}s.`;
  return [estimate, exact && `With perfect play, ${exact}.`].filter(Boolean).join(" ");
}

function draw(state, { games, timeline }, remark) {
  const { ply } = state;
  picker.show(state.analyst, timeline.rules);
  analyst.study(timeline, picker.request(state.analyst, timeline.rules), ply);
  const verdict = analyst.verdicts[ply];
  const has = (layer) => layer === "best" || Boolean(verdict?.moves.some((move) => move[layer] != null));
  const layer = [state.layer, ...Object.keys(LAYERS)].find((name) => name in LAYERS && has(name));
  const mistakes = new Map(
    analyst.verdicts.flatMap((each, index) => (each.mistake ? [[index + 1, each.mistake]] : [])),
  );
  const { turn } = timeline.frames[ply];
  const legal = legalMoves(timeline, ply);
  stage.show(timeline, ply, { legal, notes: verdict ? notesOf(verdict, layer) : [], mistakes });
  stage.listGames(games, state.game);

  const refusal = remark.refusal ?? analyst.problem;
  const detail = [stage.ending?.reason ?? describe(verdict, turn), mistakes.get(ply)]
    .filter(Boolean)
    .join(" ");
  stage.say(stage.ending?.headline ?? `${title(turn)}s to move`, refusal ?? detail, Boolean(refusal));
  view.root.dataset.state = analyst.missing.length && !analyst.problem ? "waiting" : "ready";
  view.part(".badge").textContent = state.file && inVariation(state) ? "Variation" : "";
  view.named("back").hidden = !state.file || !state.line;
  view.named("back").textContent = state.main ? "To the variation" : "Back to the game";
  drawGraph(timeline, ply);
  drawCandidates(verdict, has, layer);
}

function drawGraph({ frames }, cursor) {
  const forGoats = (name) =>
    frames.map(({ ply, turn }) => {
      const value = analyst.verdicts[ply]?.[name];
      return value == null || turn === "goat" ? value : -value;
    });
  redraw(
    view.part(".graph"),
    chart({
      label: `The analyst's value in ${frames.length} positions; the dashed line is the exact result`,
      values: forGoats("value"),
      steps: forGoats("exact"),
      ticks: [
        [-1, "Tigers"],
        [0, "Even"],
        [1, "Goats"],
      ],
      base: 0,
      width: 360,
      height: 88,
      cursor,
      onSeek: (ply) => stage.seek(() => ply),
    }),
  );
}

function drawCandidates(verdict, has, layer) {
  const button = ([name, label]) =>
    html(
      "button",
      {
        name,
        "aria-pressed": String(name === layer),
        "aria-disabled": String(!has(name)),
        onclick: () => view.change({ layer: name }),
      },
      label,
    );
  redraw(view.part(".layers"), Object.entries(LAYERS).map(button));
  const columns = [
    ["visits", String],
    ["policy", percent],
    ["value", signed],
    ["exact", result],
  ].filter(([name]) => has(name));
  const rows = (verdict?.moves ?? []).map((move) => [
    move.name,
    ...columns.map(([name, format]) => (move[name] == null ? "–" : format(move[name]))),
  ]);
  view.part(".scroll").hidden = Boolean(verdict) && !columns.length;
  redraw(view.part(".candidates"), tableParts(["Move", ...columns.map(([name]) => LAYERS[name])], rows));
  redraw(view.part(".line"), html("b", {}, "Best line: "), verdict?.line.slice(0, 8).join(" ") || "–");
}

async function tryMove(move) {
  const { state, data } = view;
  const shown = data.timeline.source.moves;
  const moves = [...shown.slice(0, state.ply), move];
  const isAlong = (line) => moves.every((each, ply) => each === line[ply]);
  const ply = moves.length;
  if (isAlong(shown)) return view.change({ ply });
  if (isAlong(data.source.moves)) return view.change({ main: true, ply });
  if (state.line && isAlong(withVariation(data.source, state).moves))
    return view.change({ main: false, ply });
  const from = moves.findIndex((each, ply) => each !== data.source.moves[ply]);
  const replacesMoves = state.line && (state.main || state.ply < shown.length);
  const isLegal = legalMoves(data.timeline, state.ply).some(({ name }) => name === move);
  if (replacesMoves && isLegal && view.isOpen) history.pushState(null, "", location.hash); // for Back
  try {
    await view.change({ from, line: moves.slice(from).join("."), main: false, ply });
  } catch (error) {
    if (!(error instanceof Refusal) || !error.status) throw error;
    view.tell({ refusal: error.message });
  }
}

/** Within an act of `from`. Returns false if the person would rather keep the moves that they have made. */
async function open(changes, from) {
  const question = "Leave the moves you made in Analyse?";
  const consequence = "Their address, in the browser's history, brings them back.";
  if (view.state.line && !(await agrees(from, question, consequence, "Open the game"))) {
    view.draw();
    return false;
  }
  await view.visit({ game: 0, rules: "", ...NO_VARIATION, ply: OPENING_PLY, ...changes }, from);
  return true;
}

export async function openAnalysis(source, from, ply = OPENING_PLY) {
  await open({ file: await keep(source), ply }, from);
}

view.named("import").onclick = () =>
  importGames(view, (file, rules) => open(file ? { file } : { file, rules }, view));
view.onPress("export", () => {
  const { file, line, main, ply } = view.state;
  const { source, frames } = view.data.timeline;
  const which = main
    ? "This is the game, without your variation."
    : "This is your variation, not the game as it was played.";
  if (view.isOpen) exportGame(source, frames[ply].position, file && line ? [which] : []);
});
view.onPress("back", () => {
  const { main, from, line } = view.state;
  return view.change({ main: !main, ply: main ? from + line.split(".").length : from });
});
