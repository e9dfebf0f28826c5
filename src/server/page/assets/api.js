// Calls to the server that sent this page. Addresses are relative, so a proxy may put it under any path.

import { recall, remember } from "./memory.js";

export class ApiError extends Error {
  constructor(status, { message, code }) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

let key = recall("key") ?? "";

export function useKey(text) {
  // A header holds bytes, and the server compares them with its key's UTF-8.
  key = String.fromCharCode(...new TextEncoder().encode(text.trim()));
  remember("key", key);
}

async function call(path, options = {}) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers, cache: "no-store" });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new ApiError(response.status, body?.error ?? { message: `the server answered ${response.status}` });
}

export async function readStatus() {
  return (await call("status")).json();
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines;
  }
}

/** Yields {progress: [done, total]} while the prompt is read, and then {delta, finish, usage}, any of them unset. */
export async function* streamReply(request, signal) {
  const body = JSON.stringify({ ...request, stream: true, stream_options: { include_usage: true } });
  for await (const line of linesOf(await call("v1/chat/completions", { method: "POST", body, signal }))) {
    const progress = /^: prompt (\d+)\/(\d+)/.exec(line);
    if (progress) yield { progress: progress.slice(1).map(Number) };
    if (line === "data: [DONE]") return;
    if (!line.startsWith("data: ")) continue;
    const chunk = JSON.parse(line.slice("data: ".length));
    if (chunk.error) throw new ApiError(500, chunk.error);
    yield { delta: chunk.choices[0]?.delta, finish: chunk.choices[0]?.finish_reason, usage: chunk.usage };
  }
  throw new Error("the connection closed before the reply ended");
}
