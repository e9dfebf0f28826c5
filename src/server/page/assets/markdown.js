// A model writes what any document tells it to. So its HTML is shown and not obeyed, and its images become links:
// fetching one would tell a stranger whatever the model put in its address.

const { marked, DOMPurify } = window; // unset where the server was built without them

const allowed = {
  ALLOWED_TAGS: "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul".split(" "),
  ALLOWED_ATTR: ["href", "align", "start"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  ALLOWED_URI_REGEXP: /^(?:https?:\/\/|mailto:)/i,
  ALLOW_DATA_ATTR: false,
  ALLOW_ARIA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};

marked?.use({
  breaks: true,
  mangle: false,
  tokenizer: { html() {}, tag() {} },
  renderer: { checkbox: (box) => ((box.checked ?? box) ? "☑ " : "☐ ") },
  walkTokens(token) {
    if (token.type !== "image") return;
    Object.assign(token, { type: "link", tokens: [{ type: "text", text: token.text || "image" }] });
  },
});

export function showPlain(element, text) {
  element.classList.add("plain");
  element.textContent = text;
}

export function showMarkdown(element, text) {
  if (!marked || !DOMPurify?.isSupported) return showPlain(element, text);
  try {
    element.replaceChildren(DOMPurify.sanitize(marked.parse(text), allowed));
  } catch {
    return showPlain(element, text); // nested too deeply
  }
  element.classList.remove("plain");
  for (const link of element.querySelectorAll("a[href]")) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
  }
}
