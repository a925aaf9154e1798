// Profiles: results, rating, accuracy and the ladder.

import { pieceImage } from "./board.js";
import { chart } from "./chart.js";
import { download, html, percent, tableParts, title } from "./dom.js";
import { startGame } from "./play.js";
import { ask, catalog, recall, remember } from "./server.js";
import { openRecord } from "./watch.js";

const root = document.querySelector("#profile"), form = root.querySelector("form");
const avatarImage = (avatar) => pieceImage(...avatar.split("-").reverse());
const card = (heading, content, kind = "") => html("div", { class: `card ${kind}` }, html("h2", {}, heading), content);
const note = (text) => html("p", { class: "note" }, text);
const table = (headings, rows) => html("table", {}, tableParts(headings, rows));

function hero(profile) {
  const { id, name, avatar, rank, rating, accuracy, played } = profile;
  const figures = { Rating: String(Math.round(rating)), Accuracy: percent(accuracy), Games: String(played) };
  const save = async () => download("profile.json", JSON.stringify(await ask(`profiles/${id}/export`), null, 1));
  const remove = async () => {
    if (!confirm(`Delete the profile of ${name}, with all its games?`)) return;
    await ask(`profiles/${id}`, {}, "DELETE");
    await choose(null);
  };
  return html("div", { class: "card hero wide" },
    html("img", { src: avatarImage(avatar), alt: "" }),
    html("div", { class: "who" }, html("h1", {}, name), html("p", { class: "rank" }, rank)),
    html("dl", { class: "figures" }, Object.entries(figures).map(([term, figure]) =>
      html("div", {}, html("dt", {}, term), html("dd", { "data-figure": term }, figure)))),
    html("div", { class: "row" }, html("button", { onclick: save }, "Export"), html("button", { onclick: remove }, "Delete")));
}

function ladder({ climbed }) {
  return html("ol", { class: "ladder" }, catalog.ladder.map(({ rank, meaning, opponent, label }, index) => {
    const state = index < climbed ? "earned" : index === climbed ? "next" : "locked";
    const challenge = async () => {
      await startGame({ rules: "standard", opponent, side: null });
      location.hash = "play";
    };
    return html("li", { class: state },
      html("b", {}, rank), html("i", {}, meaning), html("span", { class: "task" }, `Beat\n${label}`),
      state === "next" ? html("button", { class: "primary", onclick: challenge }, "Challenge") : html("span", {}, state === "earned" ? "✓ Earned" : "Still ahead"));
  }));
}

/** The axis runs between multiples of `step`, and no higher than `most`. */
function history(label, values, step, format, most = Infinity) {
  const high = Math.min(most, step * (Math.floor(Math.max(...values) / step) + 1));
  const low = Math.min(high - step, step * Math.floor(Math.min(...values) / step));
  const ticks = [low, (low + high) / 2, high].map((value) => [value, format(value)]);
  return chart({ label, values, ticks, width: Math.min(480, innerWidth - 40), height: 130 });
}

function record(profile) {
  const { ratings, accuracies, by_side, by_opponent, recent } = profile;
  const counts = (name, { win, draw, loss }) => [name, ...[win, draw, loss].map(String)];
  const results = (heading, tallies, label) =>
    table([heading, "Won", "Drawn", "Lost"], Object.entries(tallies).map(([name, tally]) => counts(label(name), tally)));
  const games = recent.map((game) => [
    `${title(game.result)} as ${game.side}s against ${game.opponent}${game.rated ? "" : " (unrated)"}`, percent(game.accuracy),
    html("button", { onclick: async () => openRecord(await ask(`profiles/${profile.id}/games/${game.number}`)) }, "Replay"),
  ]);
  return [
    hero(profile),
    card("The ladder", ladder(profile), "wide"),
    card("Rating", ratings.length > 1 ? history("Rating after each rated game", ratings, 50, String)
      : note("Finish a game against an agent of the ladder, with no undo or hint.")),
    card("Accuracy", accuracies.length ? history("Accuracy in each game", accuracies, 0.2, percent, 1)
      : note("The share of your moves that gave nothing away, game by game.")),
    card("By side", results("Side", by_side, (side) => `${title(side)}s`)),
    card("By opponent", recent.length ? results("Opponent", by_opponent, String) : note("No games yet.")),
    ...(recent.length ? [card("Recent games", table(["Game", "Accuracy", ""], games), "wide")] : []),
  ];
}

async function choose(id) {
  remember("profile", id);
  await enter();
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const path = recall("profile") ? `profiles/${recall("profile")}` : "profiles";
  await choose((await ask(path, Object.fromEntries(new FormData(form)))).id);
  scrollTo(0, 0);
};

export async function enter() {
  const { profiles, problems } = await ask("profiles");
  const known = profiles.find(({ id }) => id === recall("profile"));
  const profile = known && (await ask(`profiles/${known.id}`));
  remember("profile", known?.id ?? null);
  root.querySelector(".record").replaceChildren(...(profile ? record(profile) : []));
  root.querySelector(".people h1").textContent = profile ? "Profiles" : "Who is playing?";
  const person = ({ id, name, avatar }) => html("button", { "aria-pressed": String(id === recall("profile")), onclick: () => choose(id) },
    avatar && html("img", { src: avatarImage(avatar), alt: "" }), name);
  root.querySelector(".known").replaceChildren(
    ...(profiles.length ? [...profiles, { id: null, name: "A guest, or someone new" }].map(person) : []),
    ...problems.map((problem) => html("p", { class: "problem" }, problem)));
  const avatars = form.querySelector(".avatars");
  avatars.replaceChildren(avatars.firstChild, ...catalog.avatars.map((avatar) => html("label", {},
    html("input", { type: "radio", name: "avatar", value: avatar }), html("img", { src: avatarImage(avatar), alt: avatar.replace("-", " ") }))));
  form.elements.name.value = profile?.name ?? "";
  form.elements.avatar.value = profile?.avatar ?? catalog.avatars[0];
  form.querySelector("button").textContent = profile ? "Save changes" : "Create a profile";
}
