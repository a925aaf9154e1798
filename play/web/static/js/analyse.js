// An agent's view of each position of a game, beside the exact results if the table is there.

import { chart } from "./chart.js";
import { download, html, percent, setOptions, tableParts, title } from "./dom.js";
import { AgentPicker } from "./picker.js";
import { Refusal, ask, catalog, readFile, recall, remember } from "./server.js";
import { Stage } from "./stage.js";

const BATCH = 4, MOST_ARROWS = 6, LEAST_SHARE = 0.02;
const LAYERS = { visits: "Visits", policy: "Policy", best: "Best", exact: "Exact" };
const stage = new Stage(document.querySelector("#analyse"), { onMove: tryMove, onSeek: seek });
const picker = new AgentPicker(stage.part(".picker"), "Analyst", { evaluating: true });
const importer = stage.part(".import form"), exporter = stage.part(".export form");
let game = null, ply = 0, layer = "visits", records = [];
let views = []; // by ply, filled in as the server answers
let mainLine = null; // the imported game, while a variation is on the board
let working = null; // a token of the loop that is filling `views`

const forGoats = (value, index) => (value == null ? null : game.frames[index].turn === "goat" ? value : -value);
const result = (value) => ["loss", "draw", "win"][value + 1];
const signed = (value) => `${value < -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

function notesOf(view, shown) {
  if (shown === "best") return view.line.length ? [{ move: view.moves[0], weight: 0.7 }] : [];
  if (shown === "exact") {
    return view.moves.map((move) => ({ move, weight: 0.05, kind: result(move.exact), label: title(result(move.exact))[0] }));
  }
  const total = view.moves.reduce((sum, move) => sum + move[shown], 0);
  return view.moves
    .map((move) => ({ move, weight: move[shown] / total, label: shown === "policy" ? percent(move.policy) : String(move.visits) }))
    .filter(({ weight }) => weight >= LEAST_SHARE).sort((a, b) => b.weight - a.weight).slice(0, MOST_ARROWS);
}

function describe(view) {
  if (!view) return "Thinking…";
  const { turn } = game.frames[ply], other = turn === "goat" ? "tiger" : "goat";
  const exact = { 1: `${turn}s win`, 0: "a draw", "-1": `${other}s win` }[view.exact];
  return [view.value != null && `${signed(view.value)} for the ${turn}s.`, exact && `With perfect play, ${exact}.`].filter(Boolean).join(" ");
}

function renderCandidates(view, has) {
  const columns = [["visits", String], ["policy", percent], ["exact", result]].filter(([name]) => has(name));
  const rows = (view?.moves ?? []).map((move) => [move.name, ...columns.map(([name, format]) => format(move[name]))]);
  stage.part(".scroll").hidden = Boolean(view) && !columns.length;
  stage.part(".candidates").replaceChildren(...tableParts(["Move", ...columns.map(([name]) => LAYERS[name])], rows));
  stage.part(".line").replaceChildren(html("b", {}, "Best line: "), view?.line.slice(0, 8).join(" ") || "–");
}

function render(refusal) {
  const view = views[ply];
  const has = (name) => name === "best" || view?.moves[0]?.[name] != null;
  const shown = has(layer) ? layer : Object.keys(LAYERS).find(has);
  const mistakes = new Map(views.flatMap((each, index) => (each?.mistake ? [[index + 1, each.mistake]] : [])));
  stage.show(game, ply, { legal: view?.moves ?? [], notes: view ? notesOf(view, shown) : [], mistakes });
  const { ending } = stage;
  const detail = [ending?.reason ?? describe(view), mistakes.get(ply)].filter(Boolean).join(" ");
  stage.say(ending?.headline ?? `${title(game.frames[ply].turn)}s to move`, refusal ?? detail, Boolean(refusal));
  const series = (name) => game.frames.map((_, index) => forGoats(views[index]?.[name], index));
  stage.part(".graph").replaceChildren(chart({
    label: "The analyst's value through the game; the dashed line is the exact result",
    values: series("value"), steps: series("exact"), ticks: [[-1, "Tigers"], [0, "Even"], [1, "Goats"]], base: 0,
    width: 360, height: 88, cursor: ply, onSeek: seek,
  }));
  for (const button of stage.part(".layers").children) {
    button.disabled = !has(button.name);
    button.setAttribute("aria-pressed", button.name === shown);
  }
  renderCandidates(view, has);
  stage.named("back").hidden = !mainLine;
}

/** Ask about the position on the board first, then the rest of the game. */
async function fill() {
  const token = (working = {}), agent = picker.value;
  for (;;) {
    const missing = game.frames.map((_, index) => index).filter((index) => !views[index]);
    stage.root.dataset.state = missing.length ? "waiting" : "ready";
    if (!missing.length) return;
    const plies = views[ply] ? missing.slice(0, BATCH) : [ply];
    try {
      const answers = await ask("analysis", { source: game.source, agent, plies });
      if (working !== token) return;
      plies.forEach((index, place) => (views[index] = answers[place]));
      render();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return working === token && render(error.message);
    }
  }
}

function seek(next) {
  ply = next;
  remember("analysed", { source: game.source, ply });
  render();
}

function open(next, start, known = []) {
  [game, views] = [next, known];
  picker.offer(game.rules);
  seek(Math.min(start, game.frames.length - 1));
  if (!stage.root.hidden) fill();
}

/** A finished game opens at its first position, and another at its last. */
export async function openAnalysis(source, start) {
  const next = await ask("timeline", source);
  mainLine = null;
  open(next, start ?? (next.ending ? 0 : Infinity));
  location.hash = "analyse";
}

async function tryMove(move) {
  if (game.source.moves[ply] === move) return seek(ply + 1);
  const from = { game, ply, views }, { rules, position, moves } = game.source;
  try {
    const next = await ask("variation", { source: { rules, position, moves: moves.slice(0, ply) }, move });
    if (game !== from.game) return;
    if (from.ply < moves.length) mainLine ??= from;
    open(next, Infinity, views.slice(0, from.ply));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    render(error.message);
  }
}

/** Run a dialog's action, and show a refusal inside the dialog. */
async function within(form, action) {
  form.querySelector(".problem").textContent = "";
  try {
    await action();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    form.querySelector(".problem").textContent = error.message;
  }
}

const showExport = () => within(exporter, async () => {
  const { text, format, download: button } = exporter.elements;
  [text.value, button.disabled] = ["", true];
  text.value = (await ask("export", { source: game.source, format: format.value })).text;
  button.disabled = false;
});

stage.part(".layers").append(...Object.entries(LAYERS).map(([name, label]) =>
  html("button", { name, onclick: () => { layer = name; render(); } }, label)));
stage.part(".picker").onchange = () => picker.budget.reportValidity() && open(game, ply);
stage.named("game").onchange = ({ target }) => openAnalysis(records[target.value].source);
stage.named("back").onclick = () => {
  const line = mainLine;
  mainLine = null;
  open(line.game, line.ply);
};
for (const form of [importer, exporter]) form.elements.cancel.onclick = () => form.parentNode.close();

stage.named("import").onclick = () => {
  setOptions(importer.elements.rules, catalog.rules, game.rules.id);
  importer.parentNode.showModal();
};
importer.elements.file.onchange = ({ target: { files: [file] } }) =>
  file && within(importer, async () => (importer.elements.text.value = await readFile(file)));
importer.onsubmit = (event) => {
  event.preventDefault();
  return within(importer, async () => {
    records = await ask("import", { text: importer.elements.text.value, rules: importer.elements.rules.value });
    setOptions(stage.named("game"), records.map(({ label }, index) => ({ id: String(index), label })), "0");
    stage.named("game").parentNode.hidden = records.length < 2;
    await openAnalysis(records[0].source);
    importer.parentNode.close();
  });
};

stage.named("export").onclick = () => {
  setOptions(exporter.elements.format, catalog.formats.map((id) => ({ id, label: id })));
  exporter.elements.position.value = game.frames[ply].position;
  exporter.parentNode.showModal();
  return showExport();
};
exporter.elements.format.onchange = showExport;
exporter.onsubmit = (event) => {
  event.preventDefault();
  download(`game.${exporter.elements.format.value === "pgn" ? "pgn" : "txt"}`, exporter.elements.text.value);
};

export async function enter() {
  if (game) return open(game, ply, views);
  const kept = recall("analysed"), next = kept && (await ask("timeline", kept.source).catch(() => null));
  open(next ?? (await ask("timeline", { rules: catalog.default_rules })), next ? kept.ply : 0);
}

export function leave() {
  working = null;
}
