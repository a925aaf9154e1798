// Playing an agent or a second person. The server holds the game; the settings are the next game's.

import { stillness } from "../js/board.js";
import { FormDialog, agrees } from "../js/dialogs.js";
import { pause, setOptions, title } from "../js/dom.js";
import { AgentPicker } from "../js/picker.js";
import { Refusal, ask, catalog, find, recall, remember, rulesNamed } from "../js/server.js";
import { Stage } from "../js/stage.js";
import { View, currentView } from "../js/view.js";
import { openAnalysis } from "./analyse.js";

const SHORTEST_REPLY_MS = stillness.matches ? 0 : 350; // a piece should come to rest before the reply

const view = new View("play", {
  subject: { game: "" },
  settings: { rules: "", opponent: "minimax-2", side: "" },
  live: true,
  load: (state) => (state.game ? ask(pathOf(state.game)) : createGame(setupOf(state))),
  fit: (_, game) => ({ game: game.id }),
  draw,
});
const stage = new Stage(view, { onMove: (move) => (view.data.agent_to_move ? view.draw() : play(move)) });
const newGame = new FormDialog("new-game", () => startGame(setupOf(view.state)));
const picker = new AgentPicker(view.part(".picker"), "Opponent", (opponent) => view.change({ opponent }), {
  person: true,
});
let acting = false;
let reply = {}; // the last `turn` at which the agent was asked to move, and its `refusal` if it could not

const pathOf = (id) => `games/${encodeURIComponent(id)}`;
const turnOf = ({ id, revision }) => `${catalog.server}/${id}/${revision}`;
const createGame = (setup) =>
  ask("games", { ...setup, previous_side: recall("side"), profile: recall("profile") });

function setupOf({ rules, opponent, side }) {
  const chosen = rulesNamed(rules);
  return { rules: chosen.id, opponent: picker.request(opponent, chosen), side: side || null };
}

function statusOf(game, stuck) {
  const { turn } = game.frames.at(-1);
  if (game.ending) return game.ending.headline;
  if (game.agent_to_move) return `The ${turn}s ${stuck ? "cannot move" : "are thinking…"}`;
  return game.two_people ? `${title(turn)}s to move` : "Your move";
}

function detailOf(game, hint) {
  const { ply, turn } = game.frames.at(-1);
  if (game.ending) return `${game.ending.reason} ${game.reward}`;
  if (hint) return `Try ${hint.name}.`;
  const opening = ply < 2 ? `${game.sides} ` : "";
  if (game.agent_to_move) return opening;
  return (
    opening +
    (game.legal[0].origin === null
      ? "Place a goat on a marked point."
      : `Pick a ${turn}, then where it goes.`)
  );
}

function draw(state, game, remark) {
  const stuck = reply.turn === turnOf(game) ? reply.refusal : undefined;
  const { refusal = stuck, hint } = remark.turn === turnOf(game) ? remark : {};
  const { ending, agent_to_move: waiting } = game;
  const notes = hint ? [{ move: hint, weight: 0.7 }] : [];
  stage.show(game, game.frames.length - 1, { legal: waiting ? [] : game.legal, notes });
  stage.say(statusOf(game, stuck), refusal ?? detailOf(game, hint), Boolean(refusal));
  view.root.dataset.state = ending ? "over" : waiting ? "waiting" : "ready";
  view.part(".badge").textContent = game.standing;
  view.part(".unsaved").textContent = game.unsaved;
  view.part(".about").textContent = game.rules.about;
  view.part(".typed").hidden = Boolean(ending);
  for (const name of ["undo", "resign"]) view.named(name).hidden = Boolean(ending);
  for (const name of ["again", "analyse"]) view.named(name).hidden = !ending;
  view.named("hint").hidden = Boolean(ending || stuck);
  view.named("retry").hidden = !stuck;
  view.named("new").classList.toggle("primary", !ending);
  view.named("undo").setAttribute("aria-disabled", !game.can_undo);
  view.named("hint").setAttribute("aria-disabled", waiting);
  drawSetup(state);
  if (waiting && reply.turn !== turnOf(game)) awaitReply(game);
}

function drawSetup({ rules, opponent, side }) {
  const chosen = rulesNamed(rules);
  setOptions(view.named("rules"), catalog.rules, chosen.id);
  view.part(".rules-note").textContent = chosen.about;
  picker.show(opponent, chosen);
  view.named("side").value = side;
}

/** Ask for something in this game. Returns the server's answer, or the Refusal. */
async function request(game, action, body = {}) {
  try {
    return await ask(`${pathOf(game.id)}/${action}`, body);
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

async function awaitReply(game) {
  const asked = (reply = { turn: turnOf(game) });
  const [answer] = await Promise.all([request(game, "reply"), pause(SHORTEST_REPLY_MS)]);
  if (!(answer instanceof Refusal)) return view.refresh();
  asked.refusal = answer.message;
  view.draw();
}

/** Do one thing at a time for the person. Returns whether it was done. */
async function act(action, body) {
  if (acting) return false;
  acting = true;
  try {
    const game = view.data;
    const answer = await request(game, action, body);
    const refused = answer instanceof Refusal;
    // A refusal is drawn only once the next move can be taken, or a quick one would be dropped.
    if (refused) view.remark = { turn: turnOf(game), refusal: answer.message };
    else view.remark = { turn: turnOf(answer), hint: answer.hint };
    if (answer.status === 0) view.draw();
    else await view.refresh(); // after a refusal too: another tab may have moved
    return !refused;
  } finally {
    acting = false;
  }
}

/** Returns whether the move was made. Sides alternate from the last game in which the person moved. */
async function play(move) {
  const { first_side } = view.data;
  const done = await act("move", { move });
  if (done) remember("side", first_side);
  return done;
}

/** Returns false if the person would rather go on with the game under way. */
export async function startGame(setup) {
  const askedIn = currentView();
  const current = view.state.game && (await find(pathOf(view.state.game)));
  if (current?.begun && !current.ending) {
    const consequence =
      "It stays unfinished and counts for nothing. Its address, in the browser's history, brings it back.";
    if (!(await agrees("Leave the game that is under way?", consequence, "Start a new game"))) return false;
  }
  const { id } = await createGame(setup);
  await view.visit({ game: id }, askedIn);
  return true;
}

/** Give the game under way to the profile that has just been chosen or renamed. */
export async function handOver(profile) {
  if (view.state.game) await find(`${pathOf(view.state.game)}/profile`, { profile });
}

async function resign() {
  const { resigner, source, revision } = view.data;
  const consequence = `The game counts as a loss for ${source.headers[title(resigner)]}.`;
  if (!(await agrees(`Resign for the ${resigner}s?`, consequence, "Resign"))) return;
  const sameTurn = view.data.revision === revision;
  if (sameTurn || !view.data.two_people) await act("resign");
}

async function playTyped(event) {
  event.preventDefault();
  const box = view.named("move");
  const move = box.value;
  if (view.data.agent_to_move)
    view.tell({ turn: turnOf(view.data), refusal: "Wait for the reply, then send your move." });
  else if ((await play(move)) && box.value.startsWith(move)) box.value = box.value.slice(move.length);
}

for (const name of ["rules", "side"])
  view.named(name).onchange = ({ target }) => view.change({ [name]: target.value });
view.named("new").onclick = () => newGame.open();
view.named("again").onclick = () => startGame(view.data.setup);
view.named("analyse").onclick = () => openAnalysis(view.data.source);
view.named("undo").onclick = () => act("undo");
view.named("hint").onclick = () => act("hint");
view.named("resign").onclick = resign;
view.named("retry").onclick = () => {
  reply = {};
  view.tell({});
};
view.part(".typed").onsubmit = playTyped;
