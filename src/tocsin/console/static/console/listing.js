// A list that is searched and paged by the server, and whose rows hold still while someone may be aiming at one.
import { call, el, number } from "../common.js";
import { go, query, redraw } from "./place.js";

const PAGE = 25;
let held = {};
let typing;

const isAimedAt = () => matchMedia("(hover: none)").matches || document.querySelector(".rows:hover, .rows :focus-visible");
export const release = () => (held = {});

// Gives `rows` and `total`, and `moved` if the server's order is no longer the one shown.
export async function listing(path, values, key = (row) => row.id) {
  const address = `${path}?${query(values)}`;
  const { rows, total } = await call(address);
  const offset = Number(values.offset ?? 0);
  if (offset && !rows.length) go({ offset: null });
  const fresh = new Map(rows.map((row) => [key(row), row]));
  const hold = held.address === address && held.rows.length > 0 && isAimedAt();
  held = { address, rows: hold ? held.rows.map((row) => fresh.get(key(row)) ?? row) : rows };
  return { rows: held.rows, total, offset, moved: String(held.rows.map(key)) !== String(rows.map(key)) };
}

export function searchBox(text, placeholder) {
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && go({ search: target.value || null, offset: null }), 200);
  };
  return el("input", { type: "search", id: "search", ariaLabel: "Search", placeholder, value: text ?? "", oninput });
}

export function pager({ rows, total, offset, moved }) {
  const turn = (text, ariaLabel, to, disabled) => el("button", { ariaLabel, disabled, onclick: () => go({ offset: to || null }) }, text);
  return el(
    "div",
    { className: "pager" },
    el("span", { className: "soft" }, total ? `${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}` : ""),
    moved && el("button", { key: "moved", className: "quiet", onclick: () => (release(), redraw()) }, "The list has changed: update"),
    total > PAGE && [turn("‹", "Previous page", Math.max(0, offset - PAGE), !offset), turn("›", "Next page", offset + PAGE, offset + PAGE >= total)],
  );
}
