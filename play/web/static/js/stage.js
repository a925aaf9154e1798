// What Play, Watch and Analyse share: the board, the players, the status and the moves.

import { Board, pieceImage } from "./board.js";
import { html, redraw, setOptions, svg, title } from "./dom.js";

const TAKES_ARROWS = "input:not([type=checkbox]), textarea, dialog[open]";
const STEPS = [
  ["First position", "M0 1h2v12H0zM13 1v12L3 7z", () => 0],
  ["Previous move", "M11 1v12L1 7z", (ply) => ply - 1],
  ["Next move", "M3 1v12l10-6z", (ply) => ply + 1],
  ["Last position", "M12 1h2v12h-2zM1 1v12l10-6z", () => Infinity],
];

function playerCard(side, name, count, total, text, toMove) {
  const pips = Array.from({ length: total }, (_, index) => html("i", { class: index < count && "full" }));
  return html(
    "div",
    { class: `player ${side} ${toMove ? "to-move" : ""}` },
    html("img", { src: pieceImage(side), alt: `${title(side)}s` }),
    html("b", {}, name),
    html("small", {}, text),
    html("div", { class: "pips" }, pips),
  );
}

export const legalMoves = ({ frames, actions }, ply) => frames[ply].legal.map((action) => actions[action]);

/** Whether the server's `answer` is about the game that is shown, and no older. */
export const follows = (answer, shown) => answer.id === shown.id && answer.revision >= shown.revision;

export class Stage {
  /** With `onGame`, the viewer can choose among a file's games, and step through the one shown. */
  constructor(view, { onMove, onGame }) {
    this.view = view;
    this.board = new Board(view, onMove);
    this.steps = Boolean(onGame);
    if (!onGame) return;
    this.#addStepper();
    view.named("game").onchange = ({ target: { value } }) => view.act(() => onGame(Number(value)));
  }

  /** `next` gives the ply to show from the one that is shown by then. */
  seek(next) {
    const { view } = this;
    return view.act(() => view.data && view.change({ ply: Math.max(0, next(view.state.ply)) }));
  }

  /** `mistakes` maps a ply to words for what its move threw away. */
  show(game, ply, { legal, notes, mistakes = new Map() } = {}) {
    Object.assign(this, { game, ply });
    this.view.root.dataset.ply = ply;
    this.view.part(".rules").textContent = `Rules: ${game.rules.label}`;
    this.board.show(game.rules, game.frames[ply], { legal, notes });
    this.#showPlayers();
    this.#showMoves(mistakes);
    if (!this.steps) return;
    Object.assign(this.slider, { max: game.frames.length - 1, value: ply });
  }

  listGames(games, chosen) {
    const select = this.view.named("game");
    select.parentNode.hidden = games.length < 2;
    if (games !== this.games)
      setOptions(
        select,
        games.map(({ label }, id) => ({ id, label })),
        chosen,
      );
    this.games = games;
    select.value = chosen;
    redraw(this.view.part(".grow .notes"), games[0]?.notes.join(" ") || null);
  }

  say(status, detail, refused = false) {
    redraw(this.view.part(".status"), status);
    redraw(this.view.part(".detail"), detail);
    this.view.part(".detail").classList.toggle("refused", refused);
  }

  /** How the game ended, if the position shown is its last. */
  get ending() {
    return this.ply === this.game.frames.length - 1 ? this.game.ending : null;
  }

  #showPlayers() {
    const { rules, frames, source } = this.game;
    const { in_hand, captured, turn } = frames[this.ply];
    const toMove = this.ending ? null : turn;
    const most = rules.captures_to_win;
    redraw(
      this.view.part(".players"),
      playerCard(
        "goat",
        source.headers.Goat ?? "Goats",
        in_hand,
        rules.goats,
        `${in_hand} in hand`,
        toMove === "goat",
      ),
      playerCard(
        "tiger",
        source.headers.Tiger ?? "Tigers",
        captured,
        most,
        `${captured} of ${most} captured`,
        toMove === "tiger",
      ),
    );
  }

  #showMoves(mistakes) {
    const list = this.view.part(".moves");
    const { frames } = this.game;
    const cells = frames.slice(1).map(({ move, ply }) =>
      html(
        this.steps ? "button" : "span",
        {
          class: `move ${mistakes.has(ply) ? "mistake" : ""}`,
          title: mistakes.get(ply),
          tabindex: this.steps && -1,
          "aria-current": ply === this.ply && "step",
          onclick: () => this.steps && this.seek(() => ply),
        },
        move.over === null ? move.name : move.name.replace(/(\d)(\D)/, "$1×$2"),
        mistakes.has(ply) && "?",
      ),
    );
    if (cells.length && frames[0].turn === "tiger") cells.unshift(html("span", { class: "move" }, "…"));
    const rows = [];
    for (let index = 0; index < cells.length; index += 2) {
      rows.push(html("li", {}, html("span", {}, `${index / 2 + 1}.`), cells.slice(index, index + 2)));
    }
    if (!redraw(list, rows)) return;
    const row = list.querySelector("[aria-current]")?.parentNode;
    const height = row?.offsetHeight;
    list.scrollTop = height ? row.offsetTop - height * Math.floor(list.clientHeight / height / 2) : 0;
  }

  #addStepper() {
    const buttons = STEPS.map(([label, d, next]) =>
      html(
        "button",
        { "aria-label": label, title: label, onclick: () => this.seek(next) },
        svg("svg", { viewBox: "0 0 14 14" }, svg("path", { d })),
      ),
    );
    this.slider = html("input", {
      type: "range",
      min: 0,
      "aria-label": "Position in the game",
      oninput: ({ target: { value } }) => this.seek(() => Number(value)),
    });
    this.view.part(".stepper").append(...buttons.slice(0, 2), this.slider, ...buttons.slice(2));
    // After a move with the pointer, the arrows should step through the game and not roam the board.
    const board = this.view.part(".board");
    board.addEventListener("click", (event) => event.detail && board.focus({ preventScroll: true }));
    addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      const taken =
        event.defaultPrevented || event.altKey || event.metaKey || event.target.closest(TAKES_ARROWS);
      if (!step || taken || !this.view.isOpen) return;
      event.preventDefault(); // or a list that has the focus would change its choice too
      this.seek((ply) => ply + step);
    });
  }
}
