import { chipFor } from "./attachments.js";
import { showMarkdown, showPlain } from "./markdown.js";

const log = document.getElementById("log");

/** Shows a message, {role, text, files, reasoning, note}, at the end of the conversation. */
export class MessageView {
  #article = document.getElementById("message").content.firstElementChild.cloneNode(true);
  #message;
  #timer = 0;
  #drawingMs = 0;

  constructor(message) {
    this.#message = message;
    this.#article.className = message.role;
    this.#part(".chips").append(...(message.files ?? []).map((file) => chipFor(file)));
    log.append(this.#article);
    this.#draw();
    log.scrollTop = log.scrollHeight;
  }

  #part(selector) {
    return this.#article.querySelector(selector);
  }

  #draw() {
    const began = performance.now();
    clearTimeout(this.#timer);
    this.#timer = 0;
    const following = log.scrollHeight - log.scrollTop - log.clientHeight < 60;
    const { role, text, reasoning = "", note = "" } = this.#message;
    const thoughts = this.#part(".reasoning");
    // Open while it is all that there is to read.
    if (thoughts.hidden || (text && !this.#part(".text").hasChildNodes())) thoughts.open = !text;
    thoughts.hidden = !reasoning.trim();
    thoughts.lastElementChild.textContent = reasoning.trim();
    (role === "user" ? showPlain : showMarkdown)(this.#part(".text"), text);
    this.#part(".note").textContent = note;
    if (following) log.scrollTop = log.scrollHeight;
    this.#drawingMs = performance.now() - began;
  }

  /** Call it when the message has changed. Drawing gets a small share of the time, since the model needs the cores. */
  update() {
    this.#timer ||= setTimeout(() => this.#draw(), Math.max(50, 20 * this.#drawingMs));
  }

  /** With no arguments, hides the bar. */
  showProgress(done, total) {
    const bar = this.#part("progress");
    bar.hidden = !total;
    if (total) Object.assign(bar, { max: total, value: done });
  }

  finish(onRetry) {
    this.showProgress();
    this.#part(".retry").hidden = false;
    this.#part(".retry").addEventListener("click", onRetry);
    this.#part(".copy").hidden = !navigator.clipboard;
    this.#part(".copy").addEventListener("click", () => navigator.clipboard.writeText(this.#message.text));
    this.#draw();
  }
}
