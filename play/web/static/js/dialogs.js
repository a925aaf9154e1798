// Questions, and forms in dialogs.

import { Refusal } from "./server.js";

/** Resolves to whether the person pressed the button labelled `action`. One who has left `view` is not asked. */
export async function agrees(view, question, consequence, action) {
  if (!view.isOpen) return false;
  const dialog = document.querySelector("#question");
  dialog.querySelector("h1").textContent = question;
  dialog.querySelector("p").textContent = consequence;
  dialog.querySelector("[value=yes]").textContent = action;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

export class FormDialog {
  #submitting = false;

  /** `submit` is given the form's fields. The dialog stays open if it is refused, or returns false. */
  constructor(id, submit) {
    this.dialog = document.getElementById(id);
    this.form = this.dialog.querySelector("form");
    this.fields = this.form.elements;
    this.fields.cancel.onclick = () => this.dialog.close();
    this.form.oninput = () => this.#showProblem("");
    this.form.onsubmit = async (event) => {
      event.preventDefault();
      if (this.#submitting) return;
      this.#submitting = true;
      const done = await this.attempt(() => submit(this.fields)).finally(() => (this.#submitting = false));
      if (done !== false) this.dialog.close();
    };
  }

  open() {
    this.#showProblem("");
    this.dialog.showModal();
  }

  /** Run `action`. If it is refused, say why in the dialog and return false. */
  async attempt(action) {
    this.#showProblem("");
    try {
      return await action();
    } catch (error) {
      if (!(error instanceof Refusal) || !this.dialog.open) throw error;
      this.#showProblem(error.message);
      return false;
    }
  }

  #showProblem(text) {
    this.form.querySelector(".problem").textContent = text;
  }
}
