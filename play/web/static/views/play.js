// Playing an agent or a second person. The server holds the game; the settings are the next game's.

import { stillness } from "../js/board.js";
import { FormDialog, agrees } from "../js/dialogs.js";
import { pause, setOptions, title } from "../js/dom.js";
import { AgentPicker } from "../js/picker.js";
import { Refusal, ask, catalog, find, recall, remember, rulesNamed } from "../js/server.js";
import { Stage, follows, legalMoves } from "../js/stage.js";
import { View } from "../js/view.js";
import { openAnalysis } from "./analyse.js";

const SHORTEST_REPLY_MS = stillness.matches ? 0 : 350; // a piece should come to rest before the reply

const view = new View("play", {
  subject: { game: "" },
  settings: { rules: "", opponent: "minimax-2", side: "" },
  live: true,
  /** Whoever comes to a game is who plays it. The server settles whose it then is, and only that is shown. */
  load(state, entering) {
    if (!state.game) return createGame(setupOf(state));
    return entering
      ? ask(`${pathOf(state.game)}/profile`, { profile: recall("profile") })
      : ask(pathOf(state.game));
  },
  fit: (_, game) => ({ game: game.id }),
  draw,
});
const stage = new Stage(view, { onMove: play });
const newGame = new FormDialog("new-game", () => view.act(() => startGame(setupOf(view.state), view)));
const picker = new AgentPicker(view.part(".picker"), "Opponent", (opponent) => view.change({ opponent }), {
  person: true,
});
let reply = {}; // the last `turn` at which the agent was asked to move; if it failed, the `refusal` and `edition`

const pathOf = (id) => `games/${encodeURIComponent(id)}`;
const turnOf = ({ id, revision }) => `${id}/${revision}`;
const createGame = (setup) =>
  ask("games", { ...setup, previous_side: recall("side"), profile: recall("profile") });

function setupOf({ rules, opponent, side }) {
  const chosen = rulesNamed(rules);
  return { rules: chosen.id, opponent: picker.request(opponent, chosen), side: side || null };
}

function statusOf(game, stuck) {
  const { turn } = game.frames.at(-1);
  if (game.ending) return game.ending.headline;
  if (game.agent_to_move) return stuck ? `No reply from the ${turn}s` : `The ${turn}s are thinking…`;
  return game.two_people ? `${title(turn)}s to move` : "Your move";
}

function detailOf(game, { hint, hinting }) {
  const { ply, turn, in_hand } = game.frames.at(-1);
  if (game.ending) return `${game.ending.reason} ${game.reward}`;
  if (hint) return `Try ${hint.name}.`;
  if (hinting) return "Looking for a good move…";
  const opening = ply < 2 ? `${game.sides} ` : "";
  if (game.agent_to_move) return opening;
  const placing = turn === "goat" && in_hand > 0;
  return opening + (placing ? "Place a goat on a marked point." : `Pick a ${turn}, then where it goes.`);
}

function draw(state, game, remark) {
  if (reply.refusal && reply.edition !== catalog.edition) reply = {}; // the cause may be gone
  const { ending, agent_to_move: waiting } = game;
  const stuck = reply.turn === turnOf(game) ? reply.refusal : undefined;
  const advice = remark.turn === turnOf(game) ? remark : {};
  const refusal = ending ? undefined : (stuck ?? remark.refusal);
  const ply = game.frames.length - 1;
  const notes = advice.hint ? [{ move: advice.hint, weight: 0.7 }] : [];
  stage.show(game, ply, { legal: waiting || ending ? [] : legalMoves(game, ply), notes });
  stage.say(statusOf(game, stuck), refusal ?? detailOf(game, advice), Boolean(refusal));
  view.root.dataset.state = ending ? "over" : waiting ? "waiting" : "ready";
  view.part(".badge").textContent = game.standing;
  view.part(".unsaved").textContent = game.unsaved;
  view.part(".about").textContent = game.rules.about;
  view.part(".typed").hidden = Boolean(ending);
  for (const name of ["undo", "hint", "resign"]) view.named(name).hidden = Boolean(ending);
  for (const name of ["again", "analyse"]) view.named(name).hidden = !ending;
  view.named("retry").hidden = !(stuck || game.unsaved || game.result_unsaved);
  view.named("retry").textContent = stuck ? "Try again" : "Try to save again";
  view.named("new").classList.toggle("primary", !ending);
  view.named("undo").setAttribute("aria-disabled", !game.begun);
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
  const { edition } = catalog;
  const [answer] = await Promise.all([request(game, "reply"), pause(SHORTEST_REPLY_MS)]);
  await view.act(() => {
    if (!(answer instanceof Refusal)) return follows(answer, view.data) && view.update(answer);
    Object.assign(asked, { refusal: answer.message, edition });
    view.draw();
  });
}

/** The person may move meanwhile. */
async function awaitHint(game) {
  const turn = turnOf(game);
  view.tell({ turn, hinting: true });
  const answer = await request(game, "hint");
  await view.act(() => {
    if (turnOf(view.data) !== turn) return;
    if (answer instanceof Refusal) return view.tell({ refusal: answer.message });
    return view.update(answer, { turn, hint: answer.hint });
  });
}

/** Within an act, change the game. Returns whether the server did. */
async function send(action, body) {
  const answer = await request(view.data, action, body);
  if (!(answer instanceof Refusal)) {
    await view.update(answer, {});
    return true;
  }
  view.tell(answer.status ? { refusal: answer.message } : {});
  if (!answer.status) throw answer;
  await view.update(); // another tab may have moved
  return false;
}

/** Returns whether the move was made. Sides alternate from the last game in which the person moved. */
async function play(move) {
  const { first_side, agent_to_move, ending } = view.data;
  if (agent_to_move || ending) {
    view.tell({ refusal: `${move} was not played: it came before the reply.` });
    return false;
  }
  const done = await send("move", { move });
  if (done) remember("side", first_side);
  return done;
}

/** Within an act of `from`. Returns false if the person would rather go on with the game under way. */
export async function startGame(setup, from) {
  const current = view.state.game && (await find(pathOf(view.state.game)));
  if (current?.begun && !current.ending) {
    const consequence =
      "It stays unfinished and counts for nothing. Its address, in the browser's history, brings it back.";
    if (!(await agrees(from, "Leave the game that is under way?", consequence, "Start a new game")))
      return false;
  }
  const { id } = await createGame(setup);
  await view.visit({ game: id }, from);
  return true;
}

async function resign() {
  const { resigner, source, two_people } = view.data;
  const loser = two_people ? source.headers[title(resigner)] : "you";
  if (await agrees(view, `Resign for the ${resigner}s?`, `The game counts as a loss for ${loser}.`, "Resign"))
    await send("resign");
}

/** The box is emptied at once, for the next move. One that is not played comes back to it. */
async function playTyped(event) {
  event.preventDefault();
  const box = view.named("move");
  const move = box.value.trim();
  box.value = "";
  let done = !move;
  try {
    done ||= await view.act(() => play(move));
  } finally {
    if (!done) box.value ||= move;
  }
}

for (const name of ["rules", "side"])
  view.named(name).onchange = ({ target }) => view.change({ [name]: target.value });
view.named("new").onclick = () => newGame.open();
view.onPress("again", () => startGame(view.data.setup, view));
view.onPress("analyse", () => openAnalysis(view.data.source, view));
view.onPress("undo", () => send("undo"));
view.onPress("hint", () => void awaitHint(view.data));
view.onPress("resign", resign);
view.onPress("retry", () => {
  if (reply.refusal) reply = {};
  return send("save");
});
view.part(".typed").onsubmit = playTyped;
