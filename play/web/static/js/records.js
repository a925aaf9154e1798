// Games to step through. The server keeps each file of them under an id, so an address can name it.

import { FormDialog, agrees } from "./dialogs.js";
import { setOptions } from "./dom.js";
import { Refusal, ask, catalog, readFile, rulesNamed } from "./server.js";

let lastRead = {};
let importing = null; // {view, open}

/** The games of a file, as {label, source}. */
async function gamesIn(file) {
  const changed = catalog.records.find(({ id }) => id === file)?.changed;
  const edition = [catalog.server, file, changed].join();
  if (lastRead.edition !== edition)
    lastRead = { edition, games: await ask(`records/${encodeURIComponent(file)}`) };
  return lastRead.games;
}

/** A game's source, with the other games of its file. Without a file, it is an empty board. */
export async function findGame({ file, game, rules }) {
  if (!file) return { games: [], source: { rules: rulesNamed(rules).id, moves: [], headers: {} } };
  const games = await gamesIn(file);
  if (!games[game]) throw new Refusal(`That file has no game ${game + 1}.`, 404);
  return { games, source: games[game].source };
}

/** Have the server keep one game, and return the id of its file. */
export async function keep(source) {
  const { text } = await ask("export", { source, format: "pgn" });
  return (await ask("records", { text, rules: source.rules })).id;
}

const importer = new FormDialog("import", ({ text, rules, notation }) => {
  const { view, open } = importing;
  const request = { text: text.value, rules: rules.value, notation: notation.value || null };
  return view.act(async () => {
    if (!request.text.trim()) return open("", request.rules);
    const { id, notes } = await ask("records", request);
    if (notes.length && !(await agrees(view, "Open the games?", notes.join(" "), "Open"))) return false;
    return open(id, request.rules);
  });
});

importer.fields.file.onchange = async ({ target }) => {
  const [file] = target.files;
  if (!file) return;
  await importer.attempt(async () => (importer.fields.text.value = await readFile(file)));
  target.value = ""; // so that the same file can be chosen again
};

/** Ask for games, then call `open(file, rules)` as an act of `view`. The file is "" for an empty text. */
export function importGames(view, open) {
  importing = { view, open };
  const { rules, notation } = importer.fields;
  const notations = catalog.formats.map((id) => ({ id, label: id }));
  setOptions(rules, catalog.rules, rulesNamed(rules.value).id);
  setOptions(notation, [{ id: "", label: "Detect" }, ...notations], notation.value);
  importer.open();
}

/** Offer the runs folder's `records`. */
export function listRecords(select, records, chosen) {
  const none = { id: "", label: records.length ? "Choose a file" : "No .pgn files there yet" };
  setOptions(select, [none, ...records], records.some(({ id }) => id === chosen) ? chosen : "");
}
