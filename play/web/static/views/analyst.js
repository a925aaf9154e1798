// An agent's verdict on each position of a game, asked for a few at a time.

import { ask } from "../js/server.js";

const BATCH = 4;

export class Analyst {
  /** By ply, filled in as the server answers. They are always those of the agent last given to `study`. */
  verdicts = [];
  problem = null;
  #task = null;
  #ply = 0;
  #working = Promise.resolve();
  #calling = new AbortController();

  /** `onNews` is called after each answer, and returns whether more are wanted. */
  constructor(onNews) {
    this.onNews = onNews;
  }

  /** The position after `ply` moves comes first. */
  study(timeline, agent, ply) {
    this.#ply = ply;
    const { rules, position, moves } = timeline.source;
    const basis = JSON.stringify([agent, rules, position]);
    const before = this.#task;
    if (before?.timeline === timeline && before.basis === basis) return;
    if (before?.basis === basis) {
      // A verdict also judges the move that was made next, so it holds up to the first move that differs.
      const differing = [...moves, undefined].findIndex((move, index) => move !== before.moves[index]);
      if (differing >= 0) this.verdicts = this.verdicts.slice(0, differing);
    } else {
      this.verdicts = [];
      this.#calling.abort();
      this.#calling = new AbortController();
    }
    this.problem = null;
    const task = (this.#task = { timeline, agent, basis, moves });
    // One request at a time: a browser has few connections, and moves must get through.
    this.#working = this.#working.then(() => this.#work(task));
  }

  get missing() {
    return this.#task.timeline.frames.map(({ ply }) => ply).filter((ply) => !this.verdicts[ply]);
  }

  async #work(task) {
    while (this.#task === task && this.missing.length && !this.problem) {
      const plies = this.verdicts[this.#ply] ? this.missing.slice(0, BATCH) : [this.#ply];
      try {
        const answers = await ask(
          "analysis",
          { source: task.timeline.source, agent: task.agent, plies },
          { signal: this.#calling.signal },
        );
        if (this.#task !== task) return;
        plies.forEach((ply, place) => (this.verdicts[ply] = answers[place]));
      } catch (error) {
        if (this.#task !== task) return;
        this.problem = error.message;
      }
      if (!this.onNews()) return;
    }
  }
}
