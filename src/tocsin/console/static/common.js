// What the console's pages share: the token, calls, and elements. Text is only ever set as text.

// The token lives in this tab alone, so two people on one machine do not become each other.
const KEY = `tocsin-token ${location.pathname}`;

export function setToken(token) {
  if (token) sessionStorage.setItem(KEY, token);
  else sessionStorage.removeItem(KEY);
}

export function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    setToken(given);
    history.replaceState(null, "", location.pathname);
  }
  return sessionStorage.getItem(KEY);
}

export async function request(path, body) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(sessionStorage.getItem(KEY))}` };
  const post = body && { method: "POST", body: JSON.stringify(body) };
  if (post) headers["Content-Type"] = "application/json";
  const response = await fetch(path, { headers, ...post });
  if (response.ok) return response;
  const { detail = response.statusText } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail), { status: response.status });
}

export const call = async (path, body) => (await request(path, body)).json();

// Control characters, invisible ones, and marks that reorder the text after them, are spelled out.
// Persian, Indic scripts and emoji need their joiners, so those are spelled out only beside ASCII.
const UNSAFE = /(?![\t\n\u200c\u200d\ufe0f])[\p{Cc}\p{Zl}\p{Zp}\p{DI}]|(?<=^|[ -~])[\u200c\u200d\ufe0f]|[\u200c\u200d](?=[!-~])/gu;
const printable = (text) => text.replace(UNSAFE, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  const present = children.flat(Infinity).filter((child) => child != null && child !== false);
  node.append(...present.map((child) => (child instanceof Node ? child : printable(String(child)))));
  return node;
}

export function show(...children) {
  document.getElementById("main").replaceChildren(...el("div", {}, children).childNodes);
}

export function fault(error) {
  const text = error && (error.status ? error.message : "cannot reach the server; try again");
  Object.assign(document.getElementById("fault"), { hidden: !error, textContent: text ? `Sorry: ${text}.` : "" });
}

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });
export const percent = (share) => (share == null ? "-" : `${Math.round(share * 100)}%`);
export const note = (tone, ...text) => el("p", { className: `note ${tone}`, role: "status" }, text);

export function figures(...rows) {
  const one = ([label, value, detail]) =>
    el("div", { className: "neutral" }, el("dt", {}, label), el("dd", { className: "value" }, value), el("dd", {}, detail));
  return el("dl", { className: "figures" }, rows.map(one));
}

// Each column is [header, class, function of a row].
export function table(columns, rows, caption) {
  const head = el("tr", {}, columns.map(([name, className]) => el("th", { className, scope: "col" }, name)));
  const body = rows.map((row) => el("tr", {}, columns.map(([, className, cell]) => el("td", { className }, cell(row)))));
  const grid = el("div", { className: "table" }, el("table", {}, el("thead", {}, head), el("tbody", {}, body)));
  return el("figure", {}, grid, caption && el("figcaption", {}, caption));
}

export function signIn(invitation) {
  const input = el("input", { type: "password", id: "token", autocomplete: "off", ariaLabel: "Token", size: 44 });
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(input.value.trim().split("token=").pop());
    location.reload();
  };
  show(
    el("p", {}, invitation),
    el("form", { className: "row", onsubmit }, input, el("button", {}, "Sign in")),
  );
  input.focus();
}
