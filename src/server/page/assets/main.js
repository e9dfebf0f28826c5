// Joins the page's controls to the conversation and to the server.

import { readStatus, useKey } from "./api.js";
import { chipFor, readAttachment } from "./attachments.js";
import { Conversation } from "./conversation.js";
import { recall, remember } from "./memory.js";
import { drawPipeline } from "./pipeline.js";

const byId = (id) => document.getElementById(id);
const unreachable = "the server does not answer";
const conversation = new Conversation(() => converse((settings) => conversation.retry(settings)));
let status = null;
let files = [];
let watchTimer = 0;

function showProblem(text) {
  byId("problem").textContent = text;
  byId("problem").hidden = !text;
}

function explain(error) {
  if (error instanceof TypeError) return unreachable;
  if (error.code === "origin_not_allowed") {
    return `the server does not know itself by this name; start it with --allow-host ${location.hostname}`;
  }
  return error.code === "context_length_exceeded" ? `${error.message}. A new chat has all the room.` : error.message;
}

// The server

function showModels() {
  const names = status.models.map((model) => model.id);
  const select = byId("model");
  if (names.join("\n") === [...select.options].map((option) => option.value).join("\n")) return;
  const chosen = [select.value, recall("model"), status.loaded?.model, ...names].find((name) => names.includes(name));
  select.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
}

async function watch() {
  let working = false;
  try {
    if (!document.hidden || !status) {
      status = await readStatus();
      showModels();
      working = drawPipeline(status);
      byId("key-form").hidden = true;
      byId("composer").hidden = false;
    }
  } catch (error) {
    byId("activity").textContent = error.status ? "" : unreachable;
    if (error.status === 401) return askForKey();
  }
  clearTimeout(watchTimer);
  watchTimer = setTimeout(watch, working || conversation.busy ? 500 : 2000);
}

function askForKey() {
  if (byId("key").value) showProblem("that key is wrong");
  byId("key-form").hidden = false;
  byId("composer").hidden = true;
  byId("key").select();
}

// Messages

function readSettings() {
  const model = byId("model").value;
  const settings = { model, system: byId("system").value.trim() };
  settings.waiting = status?.loaded?.model === model ? "Waiting for the model" : "Loading the model";
  if (byId("temperature").value) settings.temperature = byId("temperature").valueAsNumber;
  if (byId("max-tokens").value) settings.max_tokens = byId("max-tokens").valueAsNumber;
  if (byId("thinking").value) settings.thinking = byId("thinking").value === "on";
  return settings;
}

function showBusy(busy) {
  byId("send").hidden = busy;
  byId("stop").hidden = !busy;
  byId("new-chat").disabled = busy;
}

/** Resolves to whether an answer came. */
async function converse(begin) {
  showProblem("");
  showBusy(true);
  const outcome = begin(readSettings());
  watch();
  const { answered, error } = await outcome;
  if (error) showProblem(explain(error));
  showBusy(false);
  return answered;
}

function fitText() {
  byId("text").style.height = "auto";
  byId("text").style.height = `${byId("text").scrollHeight + 2}px`;
}

function setDraft(text, attached) {
  byId("text").value = text;
  files = attached;
  const remove = (file) => setDraft(byId("text").value, files.filter((other) => other !== file));
  byId("attachments").replaceChildren(...files.map((file) => chipFor(file, () => remove(file))));
  fitText();
}

async function send() {
  const question = { role: "user", text: byId("text").value, files };
  if (conversation.busy || (!question.text.trim() && files.length === 0)) return;
  if (status?.models.length === 0) return showProblem("the store has no model yet; get one with waste-pipe pull");
  setDraft("", []);
  if (await converse((settings) => conversation.ask(question, settings))) return;
  setDraft([question.text, byId("text").value].filter(Boolean).join("\n"), [...question.files, ...files]);
}

async function attach(chosen) {
  const model = status?.models.find(({ id }) => id === byId("model").value);
  const limits = { takesImages: model?.images, maxBytes: status?.max_body_bytes };
  const results = await Promise.allSettled([...chosen].map((file) => readAttachment(file, limits)));
  setDraft(byId("text").value, [...files, ...results.flatMap((result) => result.value ?? [])]);
  showProblem(results.flatMap((result) => result.reason?.message ?? []).join("; "));
}

// Controls

function on(id, type, act) {
  byId(id).addEventListener(type, (event) => {
    if (type === "submit") event.preventDefault();
    act(event);
  });
}

function attachFrom(event, transfer) {
  if (transfer.files.length === 0) return;
  event.preventDefault();
  attach(transfer.files);
}

on("composer", "submit", send);
on("stop", "click", () => conversation.stop());
on("new-chat", "click", () => {
  conversation.clear();
  showProblem("");
});
on("text", "input", fitText);
on("text", "keydown", (event) => {
  // A touch keyboard has no Shift-Enter, so there Enter starts a line.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  send();
});
on("attach", "click", () => byId("files").click());
on("files", "change", async () => {
  await attach(byId("files").files);
  byId("files").value = "";
});
on("text", "paste", (event) => event.clipboardData.types.includes("text/plain") || attachFrom(event, event.clipboardData));
document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
document.addEventListener("drop", (event) => attachFrom(event, event.dataTransfer));
on("key-form", "submit", () => {
  useKey(byId("key").value);
  showProblem("");
  watch();
});
on("show-settings", "click", () => {
  byId("settings").hidden = !byId("settings").hidden;
  byId("show-settings").setAttribute("aria-expanded", !byId("settings").hidden);
});
for (const id of ["model", "system", "temperature", "max-tokens", "thinking"]) {
  byId(id).value = recall(id) ?? "";
  on(id, "change", () => remember(id, byId(id).value));
}

byId("pipeline").open = matchMedia("(min-width: 56rem)").matches;
watch();
