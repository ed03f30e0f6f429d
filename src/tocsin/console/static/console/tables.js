// A watcher's blocks, mutes and decisions.
import { call, el, table } from "../common.js";
import { act, markButtons, unblockButton } from "./actions.js";
import { clock, count, empty, soft } from "./dom.js";
import { listing, pager, searchBox } from "./listing.js";
import { link, query } from "./place.js";

const when = (text) => clock(Date.parse(text) / 1000);
const incidentLink = (path, id) => (id ? el("a", { href: link({ page: "incidents", path, view: "all", id }) }, `#${id}`) : "-");

function reason({ note, evidence }) {
  const clues = evidence.map((clue) => el("div", {}, clue.signature, el("span", { className: "soft" }, ` · ${clue.reason} · ${count(clue.count, "alert")}`)));
  return [note && el("div", {}, note), clues.slice(0, 2), clues.length > 2 && el("details", {}, el("summary", {}, `${clues.length - 2} more`), clues.slice(2))];
}

// On a phone each row is a card, and each cell carries its column's name.
function cards(columns, rows, key) {
  const figure = Object.assign(table(columns, rows), { className: "rows cards" });
  figure.querySelectorAll("tbody tr").forEach((row, k) => {
    row.key = key(rows[k]);
    [...row.cells].forEach((cell, column) => (cell.dataset.name = columns[column][0]));
  });
  return figure;
}

function paged(found, search, placeholder, columns, key, none) {
  const rows = found.rows.length ? cards(columns, found.rows, key) : search ? empty("Nothing matches") : none;
  return [el("div", { className: "tools" }, searchBox(search, placeholder), pager(found)), rows];
}

export async function blocks({ path, search, offset }, { status }) {
  const key = (block) => `${block.source} ${block.action}`;
  const columns = [
    ["address", "word", (block) => el("b", {}, block.source)],
    ["action", "word", (block) => block.action],
    ["until (UTC)", "word", (block) => when(block.until)],
    ["incident", "word", (block) => incidentLink(path, block.why?.incident)],
    ["why", "prose", (block) => block.why && reason(block.why)],
    ["", "word", (block) => unblockButton(path, block.source)],
  ];
  const none = empty("No blocks are in force", !status.enforcing && soft("This watcher does not enforce. Decisions lists what it would have blocked."));
  return paged(await listing("api/watcher/blocks", { path, search, offset }, key), search, "Address", columns, key, none);
}

export async function decisions({ path, search, offset }) {
  // A row that has moved off the server's page is still shown, so it is told of its own mark.
  const send = (row) => async (value) => (await act("marks", { path, alarm: row.id, true: value })) && (row.mark = String(value));
  const columns = [
    ["id", "number", (row) => row.id],
    ["time (UTC)", "word", (row) => clock(row.seconds)],
    ["decision", "prose", (row) => [row.summary, ["manual", "fleet"].includes(row.kind) && el("span", { className: "soft" }, ` · ${row.kind}`)]],
    ["incident", "word", (row) => incidentLink(path, row.incident)],
    ["why", "prose", reason],
    ["an intrusion?", "word", (row) => row.kind === "alarm" && el("div", { className: "row" }, markButtons(row.mark, send(row)))],
  ];
  const found = await listing("api/watcher/decisions", { path, search, offset });
  return paged(found, search, "Id, address, host or alert", columns, (row) => row.id, empty("No decisions yet"));
}

export async function mutes({ path }) {
  const rows = await call(`api/watcher/mutes?${query({ path })}`);
  const until = (own) => (own.until ? `${when(own.until)}${Date.parse(own.until) < Date.now() ? " (over)" : ""}` : "withdrawn");
  const columns = [
    ["rule", "prose", (own) => own.signature ?? "every rule"],
    ["host", "word", (own) => own.host ?? "any"],
    ["user", "word", (own) => own.user ?? "any"],
    ["until (UTC)", "word", until],
    ["", "word", ({ signature, host, user }) => el("button", { onclick: (event) => event.detail < 2 && act("unmute", { path, signature, host, user }) }, "Unmute")],
  ];
  return rows.length ? cards(columns, rows, JSON.stringify) : empty("Nothing is muted here", soft("Mute a rule from an incident's timeline. A policy's own mutes are in its file."));
}
