// Choosing an agent from the server's catalog, and how hard it thinks.

import { html, setOptions } from "./dom.js";
import { catalog } from "./server.js";

const PERSON = { id: "", label: "A second person at this screen" };

export class AgentPicker {
  constructor(root, label, { person = false, evaluating = false } = {}) {
    Object.assign(this, { person, evaluating });
    this.select = html("select", { onchange: () => this.#showBudget() });
    this.budget = html("input", { type: "number", required: "" });
    this.unit = html("span");
    root.append(html("label", {}, label, this.select), html("label", {}, this.unit, this.budget));
  }

  /** List the agents that can play `rules`, and keep `choice` if it is one of them. */
  offer(rules, choice = this.agents && this.value) {
    this.agents = catalog.agents.filter((agent) =>
      (!agent.rules || agent.rules.includes(rules.game)) && (agent.evaluates || !this.evaluating));
    const items = this.person ? [...this.agents, PERSON] : this.agents;
    const wanted = choice === null && this.person ? PERSON : items.find(({ id }) => id === choice?.id);
    const fallback = this.agents.find((agent) => agent.network) ?? this.agents.find(({ id }) => id === "minimax");
    setOptions(this.select, items, (wanted ?? fallback).id);
    this.#showBudget(wanted && choice?.budget);
  }

  get #agent() {
    return this.agents.find(({ id }) => id === this.select.value);
  }

  /** {id, budget}, or null for a person. */
  get value() {
    const agent = this.#agent;
    return agent ? { id: agent.id, budget: agent.budget && Number(this.budget.value) } : null;
  }

  #showBudget(value) {
    const budget = this.#agent?.budget;
    this.budget.disabled = this.budget.parentNode.hidden = !budget;
    if (!budget) return;
    this.unit.textContent = budget.label;
    Object.assign(this.budget, { min: budget.least, max: budget.most, value: value ?? budget.default });
  }
}

export const chosenRules = (select) => catalog.rules.find(({ id }) => id === select.value);
