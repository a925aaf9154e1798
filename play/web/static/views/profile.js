// Profiles: results, rating, accuracy and the ladder. Who is playing belongs to the browser, not the address.

import { pieceImage } from "../js/board.js";
import { trend } from "../js/chart.js";
import { FormDialog, agrees } from "../js/dialogs.js";
import { download, html, percent, redraw, tableParts, title } from "../js/dom.js";
import { ask, catalog, readFile, recall, remember } from "../js/server.js";
import { View } from "../js/view.js";
import { startGame } from "./play.js";
import { openInWatch } from "./watch.js";

const view = new View("profile", {
  live: true,
  async load() {
    const { profiles, problems } = await ask("profiles");
    const known = profiles.find(({ id }) => id === recall("profile"));
    return { profiles, problems, profile: known && (await ask(`profiles/${known.id}`)) };
  },
  draw,
});
const editor = new FormDialog("identity", ({ key, name, avatar }) =>
  view.act(async () => {
    const path = key.value ? `profiles/${key.value}` : "profiles";
    remember("profile", (await ask(path, { name: name.value, avatar: avatar.value })).id);
    await view.update(null, {});
  }),
);

const avatarImage = (avatar) => pieceImage(...avatar.split("-").reverse());
const card = (heading, content, kind = "") =>
  html("div", { class: `card ${kind}` }, html("h2", {}, heading), content);
const note = (text) => html("p", { class: "note" }, text);
const table = (headings, rows) => html("table", {}, tableParts(headings, rows));
const button = (label, work, attributes = {}) =>
  html("button", { onclick: () => view.act(() => view.isOpen && work()), ...attributes }, label);
const outOf = (judged) => (judged ? ` of ${judged}` : "");

/** It holds from this moment, also for a view that is opened before this one has been drawn again. */
function choose(id) {
  remember("profile", id);
  view.act(() => view.update(null, {}));
}

async function replay(place) {
  const { id } = await ask("records", { text: view.data.profile.recent[place].record, rules: "standard" });
  await openInWatch({ file: id }, view);
}

/** Without a profile, the form makes a new one. */
function edit(profile) {
  const avatars = catalog.avatars.map((avatar) =>
    html(
      "label",
      {},
      html("input", { type: "radio", name: "avatar", value: avatar }),
      html("img", { src: avatarImage(avatar), alt: avatar.replace("-", " ") }),
    ),
  );
  redraw(editor.form.querySelector(".avatars"), html("legend", {}, "Avatar"), avatars);
  editor.form.querySelector("h1").textContent = profile ? `Edit ${profile.name}` : "New profile";
  const { key, name, avatar, save } = editor.fields;
  key.value = profile?.id ?? "";
  name.value = profile?.name ?? "";
  avatar.value = profile?.avatar ?? catalog.avatars[0];
  save.textContent = profile ? "Save changes" : "Create the profile";
  editor.open();
}

async function exportProfile() {
  const { id, name } = view.data.profile;
  download(`baghzero-${name}.json`, JSON.stringify(await ask(`profiles/${id}/export`), null, 1));
}

/** Who is playing stays as it is, or the profile would take over the game under way. */
async function restoreProfile(input) {
  const [file] = input.files;
  if (!file) return;
  const text = await readFile(file, catalog.max_profile_bytes).finally(() => (input.value = ""));
  const { name, added } = await ask("restore", { text });
  const news = `Restored ${name}: ${added || "no"} ${added === 1 ? "game was" : "games were"} new.`;
  await view.update(null, { news });
}

async function deleteProfile() {
  const { id, name } = view.data.profile;
  if (
    !(await agrees(view, `Delete ${name}?`, "The profile and all its games will be gone for good.", "Delete"))
  )
    return;
  await ask(`profiles/${id}`, {}, { method: "DELETE" });
  choose(null);
}

function hero({ id, name, avatar, rank, rating, accuracy, judged, played }) {
  const moves = judged.includes(null) ? 0 : judged.reduce((sum, count) => sum + count, 0);
  const figures = { Rating: String(Math.round(rating)), Accuracy: percent(accuracy), Games: String(played) };
  return html(
    "div",
    { class: "card hero wide", "data-profile": id },
    html("img", { src: avatarImage(avatar), alt: "" }),
    html("div", { class: "who" }, html("h1", { tabindex: -1 }, name), html("p", { class: "rank" }, rank)),
    html(
      "dl",
      { class: "figures" },
      Object.entries(figures).map(([term, figure]) =>
        html(
          "div",
          {},
          html("dt", {}, term),
          html("dd", { "data-figure": term }, figure),
          term === "Accuracy" &&
            moves > 0 &&
            html("dd", { class: "judged" }, `${moves} move${moves > 1 ? "s" : ""} judged`),
        ),
      ),
    ),
    html(
      "div",
      { class: "row" },
      button("Edit", () => edit(view.data.profile)),
      button("Export", exportProfile),
      button("Delete", deleteProfile),
    ),
  );
}

function ladder({ climbed }) {
  return html(
    "ol",
    { class: "ladder" },
    catalog.ladder.map(({ rank, meaning, opponent, label, least_score }, index) => {
      const state = index < climbed ? "earned" : index === climbed ? "next" : "locked";
      const challenge = () => startGame({ rules: "standard", opponent, side: null }, view);
      return html(
        "li",
        { class: state },
        html("b", {}, rank),
        html("i", {}, meaning),
        html("span", { class: "task" }, `${least_score < 1 ? "Draw or better with" : "Beat"}\n${label}`),
        state === "next"
          ? button("Challenge", challenge, { class: "primary" })
          : html("span", {}, state === "earned" ? "✓ Earned" : "Still ahead"),
      );
    }),
  );
}

function record(profile) {
  const { ratings, accuracies, by_side, by_opponent, recent } = profile;
  const counts = (name, { win, draw, loss }) => [name, ...[win, draw, loss].map(String)];
  const results = (heading, tallies, label) =>
    table(
      [heading, "Won", "Drawn", "Lost"],
      Object.entries(tallies).map(([name, tally]) => counts(label(name), tally)),
    );
  const games = recent.map((game, place) => [
    `${title(game.result)} as ${game.side}s against ${game.opponent}${game.rated_against ? "" : " (unrated)"}`,
    percent(game.accuracy) + outOf(game.judged),
    button("Replay", () => replay(place)),
  ]);
  const ratingCurve = () =>
    trend({ label: "Rating after each rated game", values: ratings, step: 50, format: String });
  const accuracyCurve = () =>
    trend({ label: "Accuracy in each game", values: accuracies, step: 0.2, format: percent, most: 1 });
  return [
    hero(profile),
    card("The ladder", ladder(profile), "wide"),
    card(
      "Rating",
      ratings.length > 1
        ? ratingCurve()
        : note("Finish a game against an agent of the ladder, with no undo or hint."),
    ),
    card(
      "Accuracy",
      accuracies.length
        ? accuracyCurve()
        : note("The share of your moves that gave nothing away, game by game."),
    ),
    card(
      "By side",
      results("Side", by_side, (side) => `${title(side)}s`),
    ),
    card("By opponent", recent.length ? results("Opponent", by_opponent, String) : note("No games yet.")),
    recent.length > 0 && card("Recent games", table(["Game", "Accuracy", ""], games), "wide"),
  ];
}

function draw(_, { profiles, problems, profile }, { news }) {
  const person = ({ id, name, avatar }) =>
    html(
      "button",
      { value: id, "aria-pressed": String(id === (profile?.id ?? null)), onclick: () => choose(id) },
      avatar && html("img", { src: avatarImage(avatar), alt: "" }),
      name,
    );
  redraw(
    view.part(".known"),
    profiles.length > 0 && [...profiles, { id: null, name: "A guest" }].map(person),
  );
  redraw(
    view.part(".notes"),
    news && html("p", { class: "news" }, news),
    problems.map((problem) => html("p", {}, problem)),
  );
  redraw(view.part(".record"), profile && record(profile));
  view.part(".people .note").hidden = Boolean(profile);
  view.named("add").classList.toggle("primary", !profile);
}

view.named("add").onclick = () => edit(null);
view.named("restore").onclick = () => view.named("file").click();
view.named("file").onchange = ({ target }) => view.act(() => restoreProfile(target));
