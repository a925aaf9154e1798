// An agent's verdict on each position of a game, asked for a few at a time.

import { ask, catalog } from "../js/server.js";

const BATCH = 4;

const isSolved = ({ game }) =>
  catalog.agents.some(({ id, rules }) => id === "perfect" && rules.includes(game));

export class Analyst {
  /** By ply, filled in as the server answers. They are always those of the agent last given to `study`. */
  verdicts = [];
  problem = null;
  #task = null;
  #ply = 0;
  #edition;
  #working = false;
  #calling = new AbortController();

  /** It works while `view` is open, and draws it after each answer. */
  constructor(view) {
    this.view = view;
  }

  /** The position after `ply` moves comes first. */
  study({ source, rules }, agent, ply) {
    const basis = JSON.stringify([agent, source.rules, source.position, isSolved(rules)]);
    const before = this.#task;
    // A verdict also judges the move that was made next, so it holds up to the first move that differs.
    const differs = (move, index) => move !== before.source.moves[index];
    const holding = before?.basis === basis ? [...source.moves, undefined].findIndex(differs) : 0;
    if (holding >= 0) {
      this.verdicts = this.verdicts.slice(0, holding);
      this.#task = { source, agent, basis };
    }
    if (before?.basis !== basis) this.#calling.abort();
    if (holding >= 0 || this.#edition !== catalog.edition) this.problem = null;
    this.#edition = catalog.edition;
    this.#ply = ply;
    if (!this.#working) this.#work();
  }

  get missing() {
    return [...Array(this.#task.source.moves.length + 1).keys()].filter((ply) => !this.verdicts[ply]);
  }

  /** One request at a time: a browser has few connections, and moves must get through. */
  async #work() {
    this.#working = true;
    while (this.view.isOpen && this.missing.length && !this.problem) {
      const task = this.#task;
      const plies = this.verdicts[this.#ply] ? this.missing.slice(0, BATCH) : [this.#ply];
      const { signal } = (this.#calling = new AbortController());
      try {
        const answers = await ask("analysis", { source: task.source, agent: task.agent, plies }, { signal });
        if (this.#task === task) plies.forEach((ply, place) => (this.verdicts[ply] = answers[place]));
      } catch (error) {
        if (this.#task === task) this.problem = error.message;
      }
      this.view.draw();
    }
    this.#working = false;
  }
}
