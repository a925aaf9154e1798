// The dialog that writes a game in a notation, and says what the notation leaves out.

import { FormDialog } from "../js/dialogs.js";
import { download, html, redraw, setOptions } from "../js/dom.js";
import { ask, catalog } from "../js/server.js";

let game = null; // {source, remarks}

const exporter = new FormDialog("export", ({ text, format }) => {
  const { Goat, Tiger } = game.source.headers;
  const name = Goat && Tiger ? `${Goat} v ${Tiger}`.slice(0, 100) : "game";
  download(`${name}.${format.value === "pgn" ? "pgn" : "txt"}`, text.value);
  return false;
});

function show(text, notes) {
  exporter.fields.text.value = text;
  exporter.fields.download.setAttribute("aria-disabled", !text);
  redraw(
    exporter.form.querySelector(".notes"),
    [...game.remarks, ...notes].map((note) => html("p", {}, note)),
  );
}

function write() {
  const format = exporter.fields.format.value;
  const asked = game;
  show("", []);
  return exporter.attempt(async () => {
    const { text, notes } = await ask("export", { source: game.source, format });
    if (asked === game && format === exporter.fields.format.value) show(text, notes);
  });
}

exporter.fields.format.onchange = write;

export function exportGame(source, position, remarks) {
  game = { source, remarks };
  const { format } = exporter.fields;
  setOptions(
    format,
    catalog.formats.map((id) => ({ id, label: id })),
    format.value || "pgn",
  );
  exporter.fields.position.value = position;
  exporter.open();
  return write();
}
