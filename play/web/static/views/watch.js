// Two agents playing each other, and recorded games. The settings other than `ply` are the next match's.

import { pause, setOptions, title } from "../js/dom.js";
import { AgentPicker, spellChoice } from "../js/picker.js";
import { findGame, importGames, listRecords } from "../js/records.js";
import { ask, catalog, rulesNamed } from "../js/server.js";
import { Stage, follows } from "../js/stage.js";
import { View } from "../js/view.js";
import { openAnalysis } from "./analyse.js";

const MOVE_MS = 650;
const SIDES = ["goat", "tiger"];
const NOTHING = { match: "", file: "", game: 0 };

const view = new View("watch", {
  subject: NOTHING,
  settings: { ply: 0, rules: "", goat: "", tiger: "", opening: true },
  async load({ match, file, game }) {
    if (match) return { games: [], timeline: await ask(`games/${encodeURIComponent(match)}`) };
    const { games, source } = await findGame({ file, game });
    return { games, timeline: await ask("timeline", source) };
  },
  fit: ({ ply }, { timeline }) => ({ ply: Math.min(ply, timeline.frames.length - 1) }),
  draw,
});
const stage = new Stage(view, { onGame: (game) => view.change({ game, ply: 0 }) });
const pickers = Object.fromEntries(
  SIDES.map((side) => {
    const root = view.part(`.picker[data-side="${side}"]`);
    return [side, new AgentPicker(root, `${title(side)}s`, (choice) => view.change({ [side]: choice }))];
  }),
);

const atEnd = () => view.state.ply === view.data.timeline.frames.length - 1;
const hasMore = () => !atEnd() || view.data.timeline.agent_to_move;

function draw(state, { games, timeline }, { running }) {
  const { ply } = state;
  stage.show(timeline, ply);
  stage.listGames(games, state.game);
  const { turn, move } = timeline.frames[ply];
  const empty = !state.match && !state.file;
  if (stage.ending) stage.say(stage.ending.headline, stage.ending.reason);
  else if (empty) stage.say("Watch a game", "Choose two agents, or open a recorded game.");
  else stage.say(`${title(turn)}s to move`, move ? `Ply ${ply}: ${move.name}.` : "The first position.");
  view.named("run").textContent = running ? "Pause" : hasMore() || !ply ? "Play" : "Replay";
  for (const name of ["run", "analyse"]) view.named(name).setAttribute("aria-disabled", empty);
  drawSources(state);
}

function drawSources(state) {
  const rules = rulesNamed(state.rules);
  setOptions(view.named("rules"), catalog.rules, rules.id);
  for (const side of SIDES) pickers[side].show(state[side], rules);
  view.named("opening").checked = state.opening;
  listRecords(view.named("record"), catalog.records, state.file);
}

/** Running is a remark, so whatever the viewer changes pauses it. Each step is an act of its own. */
async function run() {
  const remark = { running: true };
  const running = () => view.remark === remark && view.isOpen;
  view.tell(remark);
  try {
    while (running() && hasMore()) {
      const reply = atEnd() && ask(`games/${view.data.timeline.id}/reply`, {});
      const [timeline] = await Promise.all([reply, pause(MOVE_MS)]);
      await view.act(async () => {
        if (timeline && follows(timeline, view.data.timeline)) await view.update({ games: [], timeline });
        if (running()) await view.change({ ply: view.state.ply + 1 }, remark);
      });
    }
  } finally {
    if (view.remark === remark) view.tell({});
  }
}

/** Within an act of `from`. */
export const openInWatch = (changes, from) => view.visit({ ...NOTHING, ply: 0, ...changes }, from);

/** Within an act of `from`. `goat` and `tiger` are {id, budget}. */
export async function startMatch(rules, goat, tiger, from) {
  const { id } = await ask("matches", { rules, goat, tiger, vary_opening: view.state.opening });
  view.part(".match").parentNode.open = false;
  await openInWatch({ match: id, rules, goat: spellChoice(goat), tiger: spellChoice(tiger) }, from);
  view.named("run").focus({ preventScroll: true });
  run();
}

view.named("rules").onchange = ({ target }) => view.change({ rules: target.value });
view.named("opening").onchange = ({ target }) => view.change({ opening: target.checked });
view.part(".match").onsubmit = (event) => {
  event.preventDefault();
  const rules = rulesNamed(view.state.rules);
  const agents = SIDES.map((side) => pickers[side].request(view.state[side], rules));
  view.act(() => event.target.parentNode.open && startMatch(rules.id, ...agents, view));
};
view.onPress("run", async () => {
  if (view.remark.running) return view.tell({});
  if (!hasMore()) await view.change({ ply: 0 });
  run();
});
view.onPress("analyse", () => openAnalysis(view.data.timeline.source, view, view.state.ply));
view.named("record").onchange = ({ target: { value } }) => view.act(() => openInWatch({ file: value }, view));
view.named("import").onclick = () => importGames(view, (file) => openInWatch({ file }, view));
