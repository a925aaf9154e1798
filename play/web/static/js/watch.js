// Two agents playing each other, and recorded games.

import { openAnalysis } from "./analyse.js";
import { pause, setOptions, title } from "./dom.js";
import { AgentPicker, chosenRules } from "./picker.js";
import { ask, catalog, find, readFile, recall, remember } from "./server.js";
import { Stage } from "./stage.js";

const MOVE_MS = 650;
const stage = new Stage(document.querySelector("#watch"), { onSeek: seek });
const pickers = Object.fromEntries(["goat", "tiger"].map((side) =>
  [side, new AgentPicker(stage.part(`.picker[data-side="${side}"]`), `${title(side)}s`)]));
let game = null, ply = 0, records = [];
let running = null; // a token of the loop that is playing moves

const atEnd = () => ply === game.frames.length - 1;

function render() {
  stage.show(game, ply);
  const { ending } = stage, { turn, move } = game.frames[ply];
  const idle = atEnd() && !game.agent_to_move;
  if (ending) stage.say(ending.headline, ending.reason);
  else if (idle && !ply) stage.say("Watch a game", "Choose two agents, or open a recorded game.");
  else stage.say(`${title(turn)}s to move`, move ? `Ply ${ply}: ${move.name}.` : "The first position.");
  stage.named("run").textContent = running ? "Pause" : idle && ply ? "Replay" : "Play";
  stage.named("run").disabled = stage.named("analyse").disabled = idle && !ply;
}

function seek(next) {
  [running, ply] = [null, next];
  render();
}

async function run() {
  const token = (running = {});
  try {
    while (!atEnd() || game.agent_to_move) {
      render();
      const [next] = await Promise.all([atEnd() ? ask(`games/${game.id}/reply`, {}) : game, pause(MOVE_MS)]);
      if (running !== token) return;
      game = next;
      ply = Math.min(ply + 1, game.frames.length - 1);
    }
  } finally {
    if (running === token) seek(ply);
  }
}

function open(next, start = 0) {
  game = next;
  remember("watched", game.id ? { id: game.id } : { source: game.source });
  seek(start);
}

export async function openRecord(source) {
  open(await ask("timeline", source));
  location.hash = "watch";
}

function listRecords(games) {
  records = games;
  setOptions(stage.named("game"), games.map(({ label }, index) => ({ id: String(index), label })), "0");
  stage.named("game").parentNode.hidden = games.length < 2;
  return openRecord(games[0].source);
}

function offerAgents() {
  for (const picker of Object.values(pickers)) picker.offer(chosenRules(stage.named("rules")));
}

stage.named("rules").onchange = offerAgents;
stage.part(".match").onsubmit = async (event) => {
  event.preventDefault();
  const { goat, tiger } = pickers;
  open(await ask("matches", {
    rules: stage.named("rules").value, goat: goat.value, tiger: tiger.value, vary_opening: stage.named("opening").checked,
  }));
  event.target.parentNode.open = false;
  scrollTo(0, 0);
  await run();
};
stage.named("run").onclick = () => {
  if (running) return seek(ply);
  if (atEnd() && !game.agent_to_move) ply = 0;
  return run();
};
stage.named("analyse").onclick = () => openAnalysis(game.source, ply);
stage.named("game").onchange = ({ target }) => openRecord(records[target.value].source);
stage.named("record").onchange = async ({ target }) => target.value && listRecords(await ask(`records/${target.value}`));
stage.named("file").onchange = async ({ target: { files: [file] } }) =>
  file && listRecords(await ask("import", { text: await readFile(file), rules: stage.named("rules").value }));

export async function enter() {
  setOptions(stage.named("rules"), catalog.rules, stage.named("rules").value || catalog.default_rules);
  setOptions(stage.named("record"), [{ id: "", label: catalog.records.length ? "Choose a file" : "No .pgn files there yet" }, ...catalog.records]);
  offerAgents();
  if (game) return render();
  const { id, source } = recall("watched") ?? {};
  const kept = id ? await find(`games/${id}`) : source && (await ask("timeline", source).catch(() => null));
  open(kept ?? (await ask("timeline", { rules: catalog.default_rules })), id && kept ? kept.frames.length - 1 : 0);
}

export function leave() {
  running = null;
}
