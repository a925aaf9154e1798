// Games to step through. The server keeps each file of them under an id, so an address can name it.

import { FormDialog, agrees } from "./dialogs.js";
import { setOptions } from "./dom.js";
import { Refusal, ask, catalog, readFile, rulesNamed } from "./server.js";

let lastRead = {};
let onImport = null;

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

const importer = new FormDialog("import", async ({ text, rules, notation }) => {
  const request = { text: text.value, rules: rules.value, notation: notation.value || null };
  if (!text.value.trim()) return onImport("", rules.value);
  const { id, notes } = await ask("records", request);
  if (notes.length && !(await agrees("Open the games?", notes.join(" "), "Open"))) return false;
  return onImport(id, rules.value);
});

importer.fields.file.onchange = async ({ target }) => {
  const [file] = target.files;
  if (!file) return;
  await importer.attempt(async () => (importer.fields.text.value = await readFile(file)));
  target.value = ""; // so that the same file can be chosen again
};

/** Ask for games, then call `open(file, rules)`. The file is "" if the text was left empty. */
export function importGames(open) {
  onImport = open;
  const notations = catalog.formats.map((id) => ({ id, label: id }));
  setOptions(importer.fields.rules, catalog.rules, catalog.default_rules);
  setOptions(importer.fields.notation, [{ id: "", label: "Detect" }, ...notations], "");
  importer.open();
}
