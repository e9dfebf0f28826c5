// A file for a message: {name, text}, or {name, url} with an image's data: URL.

import { formatSize } from "./units.js";

const imageTypes = new Set(["image/png", "image/jpeg", "image/webp", "image/gif"]);

function dataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(reader.result));
    reader.addEventListener("error", () => reject(reader.error));
    reader.readAsDataURL(file);
  });
}

/** A byte-order mark names the encoding; without one it is UTF-8. Null if it is not text. */
function decode(bytes) {
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()] ?? "utf-8";
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return text.includes("\0") ? null : text.replace(/\r\n?/g, "\n");
  } catch {
    return null;
  }
}

/** Throws, with the reason, at a file that the model cannot be shown. */
export async function readAttachment(file, { takesImages, maxBytes }) {
  const { name } = file;
  if (file.size > maxBytes) throw new Error(`${name} is larger than the server's --max-body of ${formatSize(maxBytes)}`);
  if (imageTypes.has(file.type)) {
    if (!takesImages) throw new Error(`${name} is an image, which needs a model that sees, and serve --vision`);
    return { name, url: await dataUrl(file) };
  }
  const text = decode(new Uint8Array(await file.arrayBuffer()));
  if (text === null) throw new Error(`${name} is neither an image nor UTF-8 text`);
  if (!text.trim()) throw new Error(`${name} is empty`);
  return { name, text: text.trimEnd() };
}

/** A message's `content` for the API: the images, each text under its file's name, then what was typed. */
export function contentOf({ text, files = [] }) {
  const texts = files.filter((file) => !file.url).map((file) => `File ${file.name}:\n${file.text}\n\n`);
  const images = files.filter((file) => file.url).map(({ url }) => ({ type: "image_url", image_url: { url } }));
  const whole = texts.join("") + text;
  return images.length > 0 ? [...images, { type: "text", text: whole }] : whole;
}

export function chipFor(file, onRemove) {
  const chip = document.createElement("li");
  if (file.url) chip.append(Object.assign(new Image(), { src: file.url, alt: "" }));
  chip.append(file.name);
  if (onRemove) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: "×" });
    button.setAttribute("aria-label", `Remove ${file.name}`);
    button.addEventListener("click", onRemove);
    chip.append(button);
  }
  return chip;
}
