// Choosing an agent from the catalog, and how hard it thinks. In a state, a choice reads "minimax-4".

import { html, setOptions, watchNumber } from "./dom.js";
import { catalog } from "./server.js";

const PERSON = { id: "person", label: "A second person at this screen" };

export const spellChoice = (choice) =>
  choice ? [choice.id, choice.budget ?? []].flat().join("-") : PERSON.id;

/** A checkpoint's number comes first, since a narrow list cuts off the end. */
function optionOf({ id, label, group, iteration, best }) {
  return { id, group, label: iteration == null ? label : `#${iteration}${best ? " (best)" : ""} · ${group}` };
}

export class AgentPicker {
  #kinds;
  #shown = null;

  /** `onChange` is given the new choice, spelled. */
  constructor(root, label, onChange, kinds = {}) {
    this.#kinds = kinds;
    this.select = html("select", { onchange: () => onChange(this.select.value) });
    this.budget = html("input", { type: "number", required: "" });
    watchNumber(this.budget, (budget) => {
      this.#shown = spellChoice({ id: this.select.value, budget });
      onChange(this.#shown);
    });
    this.unit = html("span");
    this.note = html("p", { class: "note" });
    root.append(html("label", {}, label, this.select), html("label", {}, this.unit, this.budget), this.note);
  }

  /** What the server is asked for: {id, budget}, or null for a person. It is always what `show` shows. */
  request(choice, rules) {
    const { agent, budget } = this.#resolve(choice, rules);
    return agent === PERSON ? null : { id: agent.id, budget };
  }

  show(choice, rules) {
    const { agent, budget, standsIn } = this.#resolve(choice, rules);
    setOptions(this.select, this.#offers(rules).map(optionOf), agent.id);
    const fullName = agent.checkpoint ? agent.label : "";
    const excuse = `Your choice is not on offer here, so ${agent.label} stands in.`;
    this.note.textContent = standsIn ? excuse : fullName;
    this.budget.disabled = this.budget.parentNode.hidden = !agent.budget;
    const shown = spellChoice({ id: agent.id, budget });
    if (agent.budget && shown !== this.#shown) {
      this.unit.textContent = agent.budget.label;
      Object.assign(this.budget, { min: agent.budget.least, max: agent.budget.most, value: budget });
    }
    this.#shown = shown; // a number that is being typed is left alone
  }

  #offers(rules) {
    const { person, evaluating } = this.#kinds;
    const plays = (agent, game) => !agent.rules || agent.rules.includes(game);
    const analyses = (agent) =>
      agent.id !== "random" &&
      (plays(agent, rules.game) || (agent.network && plays(agent, rules.analysed_as)));
    const agents = catalog.agents.filter((agent) =>
      evaluating ? analyses(agent) : plays(agent, rules.game),
    );
    return person ? [...agents, PERSON] : agents;
  }

  #resolve(choice, rules) {
    const [id, amount] = choice.split("-");
    const offers = this.#offers(rules);
    const chosen = offers.find((agent) => agent.id === id);
    const agent =
      chosen ?? offers.find(({ network }) => network) ?? offers.find(({ id }) => id === "minimax");
    const fits =
      chosen && /^\d+$/.test(amount) && amount >= agent.budget?.least && amount <= agent.budget.most;
    return {
      agent,
      budget: fits ? Number(amount) : (agent.budget?.default ?? null),
      standsIn: Boolean(id) && !chosen,
    };
  }
}
