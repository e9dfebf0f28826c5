import { streamReply } from "./api.js";
import { contentOf } from "./attachments.js";
import { recall, remember } from "./memory.js";
import { MessageView } from "./message_view.js";
import { formatRate } from "./units.js";

const log = document.getElementById("log");

/** Fills in `reply` as the answer to `request` comes. */
async function receive(reply, view, request, signal) {
  let firstAt = 0;
  let cut = false;
  for await (const { progress, delta, finish, usage } of streamReply(request, signal)) {
    if (progress && !firstAt) {
      reply.note = `Reading the prompt: ${progress[0]} of ${progress[1]} tokens`;
      view.showProgress(...progress);
    }
    if (delta?.content || delta?.reasoning_content) {
      firstAt ||= performance.now();
      reply.text += delta.content ?? "";
      reply.reasoning += delta.reasoning_content ?? "";
      reply.note = "";
      view.showProgress();
    }
    cut ||= finish === "length";
    if (usage) {
      const { prompt_tokens: read, completion_tokens: written } = usage;
      const seconds = (performance.now() - firstAt) / 1000;
      const rate = firstAt && seconds > 0.5 ? ` at ${formatRate((written - 1) / seconds)}` : "";
      reply.note = `${cut ? "Cut short by a limit. " : ""}${read} tokens read, ${written} written${rate}`;
    }
    view.update();
  }
}

/** The server knows an image by its place in the request, and the user by its file's name. */
function nameImage(error, history, skipped) {
  error.message = error.message.replace(/messages\[(\d+)\]\.content\[(\d+)\][.\w]*/, (path, message, part) => {
    return history[message - skipped]?.files?.filter((file) => file.url)[part]?.name ?? path;
  });
}

/** The messages, on the page and for the model. */
export class Conversation {
  #messages = recall("messages") ?? [];
  #onRetry;
  #stopper = null;
  #kept = true;

  constructor(onRetry) {
    this.#onRetry = onRetry;
    this.#drawAll();
    window.addEventListener("beforeunload", (event) => (this.busy || !this.#kept) && event.preventDefault());
  }

  get busy() {
    return this.#stopper !== null;
  }

  stop() {
    this.#stopper?.abort();
  }

  clear() {
    this.#keep([]);
    this.#drawAll();
  }

  /** Resolves to {answered, error}. Unless some of an answer came, the conversation is as it was. */
  ask(question, settings) {
    new MessageView(question).finish(this.#onRetry);
    return this.#answer([...this.#messages, question], settings);
  }

  retry(settings) {
    log.lastElementChild.remove();
    return this.#answer(this.#messages.slice(0, -1), settings);
  }

  async #answer(history, { system, waiting, ...fields }) {
    const messages = history.map((message) => ({ role: message.role, content: contentOf(message) }));
    if (system) messages.unshift({ role: "system", content: system });
    const reply = { role: "assistant", text: "", reasoning: "", note: waiting };
    const view = new MessageView(reply);
    let error = null;
    let whole = false;
    this.#stopper = new AbortController();
    try {
      await receive(reply, view, { ...fields, messages }, this.#stopper.signal);
      whole = true;
    } catch (cause) {
      if (!this.#stopper.signal.aborted) error = cause;
      if (error?.status) nameImage(error, history, system ? 1 : 0);
      reply.note = error ? "Cut short by an error" : "Stopped";
    }
    this.#stopper = null;

    const answered = whole || Boolean(reply.text || reply.reasoning);
    if (answered) {
      this.#keep([...history, reply]);
      view.finish(this.#onRetry);
    } else {
      this.#drawAll();
    }
    return { answered, error };
  }

  #keep(messages) {
    this.#messages = messages;
    this.#kept = remember("messages", messages) || messages.length === 0;
  }

  #drawAll() {
    log.replaceChildren();
    for (const message of this.#messages) new MessageView(message).finish(this.#onRetry);
  }
}
