// Playing an agent or a second person. The server holds the game; the page keeps only its id.

import { openAnalysis } from "./analyse.js";
import { stillness } from "./board.js";
import { pause, setOptions, title } from "./dom.js";
import { AgentPicker, chosenRules } from "./picker.js";
import { Refusal, ask, catalog, find, recall, remember } from "./server.js";
import { Stage } from "./stage.js";

const SHORTEST_REPLY_MS = stillness.matches ? 0 : 350; // a piece should come to rest before the reply
const stage = new Stage(document.querySelector("#play"), { onMove: (move) => act("move", { move }) });
const dialog = stage.part("dialog");
const picker = new AgentPicker(stage.part(".picker"), "Opponent", { person: true });
let game = null;
let busy = null; // the id of the game that has a request under way

function instruction() {
  const { ply, turn } = game.frames.at(-1);
  const opening = ply < 2 ? `${game.sides} ` : "";
  if (game.agent_to_move) return opening;
  return opening + (game.legal[0].origin === null ? "Place a goat on a marked point." : `Pick a ${turn}, then where it goes.`);
}

function render({ refusal, hint } = {}) {
  const { ending, frames, agent_to_move: waiting, source } = game, { turn } = frames.at(-1);
  const name = source.headers[title(turn)];
  stage.show(game, frames.length - 1, { legal: waiting ? [] : game.legal, notes: hint ? [{ move: hint, weight: 0.7 }] : [] });
  stage.root.dataset.state = ending ? "over" : waiting ? "waiting" : "ready";
  const status = ending?.headline ?? (waiting ? `${name} ${refusal ? "cannot move" : "is thinking…"}` : game.two_people ? `${title(turn)}s to move` : "Your move");
  const detail = ending ? `${ending.reason} ${game.reward}` : hint ? `Try ${hint.name}.` : instruction();
  stage.say(status, refusal ?? detail, Boolean(refusal));
  stage.part(".badge").textContent = game.standing;
  stage.part(".about").textContent = game.rules.about;
  stage.part(".typed").hidden = Boolean(ending);
  for (const button of ["undo", "hint", "resign"]) stage.named(button).hidden = Boolean(ending);
  for (const button of ["again", "analyse"]) stage.named(button).hidden = !ending;
  stage.named("retry").hidden = !(waiting && refusal);
  stage.named("new").classList.toggle("primary", !ending);
  stage.named("undo").disabled = !game.can_undo;
  stage.named("hint").disabled = waiting;
}

/** Ask for something and show the outcome. An answer that a newer one has overtaken is dropped. */
async function request(action, body = {}, delay = 0) {
  const { id, revision } = game;
  try {
    const [answer] = await Promise.all([ask(`games/${id}/${action}`, body), pause(delay)]);
    if (game.id !== id || answer.revision < game.revision) return;
    game = answer;
    render({ hint: answer.hint });
    if (game.agent_to_move) request("reply", {}, SHORTEST_REPLY_MS);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // Another tab may have moved, so show the game as the server has it.
    const current = await ask(`games/${id}`).catch(() => game);
    if (game.id !== id || game.revision !== revision) return;
    game = current;
    render({ refusal: error.message });
  }
}

async function act(action, body) {
  if (!game || game.ending || busy === game.id) return;
  if (action === "move" && game.agent_to_move) return;
  busy = game.id;
  await request(action, body).finally(() => (busy = null));
}

function resume(next) {
  game = next;
  remember("game", game.id);
  render();
  if (game.agent_to_move) request("reply", {}, SHORTEST_REPLY_MS);
}

export async function startGame(setup) {
  const previous = recall("side");
  const next = await ask("games", { ...setup, previous_side: previous, profile: recall("profile") });
  remember("setup", setup);
  remember("side", next.first_side);
  remember("profile", next.profile); // null if it has been deleted
  resume(next);
}

const firstSetup = () => ({ rules: catalog.default_rules, opponent: { id: "minimax", budget: 2 }, side: null });

function offerOpponents(...choice) {
  const rules = chosenRules(stage.named("rules"));
  stage.part(".note").textContent = rules.about;
  picker.offer(rules, ...choice);
}

stage.named("new").onclick = () => {
  const setup = recall("setup") ?? firstSetup();
  setOptions(stage.named("rules"), catalog.rules, setup.rules);
  offerOpponents(setup.opponent);
  stage.named("side").value = setup.side ?? "";
  dialog.showModal();
};
stage.named("rules").onchange = () => offerOpponents();
stage.named("cancel").onclick = () => dialog.close();
stage.part("dialog form").onsubmit = () =>
  startGame({ rules: stage.named("rules").value, opponent: picker.value, side: stage.named("side").value || null });
stage.named("again").onclick = () => startGame(recall("setup") ?? firstSetup());
stage.named("analyse").onclick = () => openAnalysis(game.source);
stage.named("undo").onclick = () => act("undo");
stage.named("hint").onclick = () => act("hint");
stage.named("retry").onclick = () => act("reply");
stage.named("resign").onclick = () => confirm("Resign this game?") && act("resign");
stage.part(".typed").onsubmit = (event) => {
  event.preventDefault();
  act("move", { move: stage.named("move").value });
  event.target.reset();
};

export async function enter() {
  const shown = game, id = game?.id ?? recall("game"), kept = id && (await find(`games/${id}`));
  if (game !== shown) return;
  // A game that has not begun goes to whoever has sat down since it was set up.
  const handOver = kept && !kept.ending && !kept.can_undo && kept.profile !== recall("profile");
  if (kept && !handOver) return resume(kept);
  if (handOver) remember("side", null);
  // The agent or rules of an earlier visit may be gone.
  await startGame(recall("setup") ?? firstSetup()).catch(() => startGame(firstSetup()));
}
