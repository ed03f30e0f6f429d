// The front page: how the watcher is, the ranked queue, and the incident that is chosen.
import { call, el, note, number } from "../common.js";
import { badge, choice, clock, empty, soft } from "./dom.js";
import { tiles } from "./health.js";
import { badges, incident } from "./incident.js";
import { listing, pager, searchBox } from "./listing.js";
import { go, link, place, query, remember } from "./place.js";

const VIEWS = { open: "To review", true: "Intrusions", false: "False", all: "All" };
const isWide = () => matchMedia("(min-width: 900px)").matches;

function names(row) {
  const some = (word, key) => row.counts[key] > 0 && `${word} ${row[key][0]}${row.counts[key] > 1 ? ` +${number(row.counts[key] - 1)}` : ""}`;
  return [some("on", "hosts"), some("as", "users"), some("from", "addresses")].filter(Boolean).join(" · ") || "on the site";
}

function item(row, here) {
  return el(
    "a",
    { key: row.id, className: "item", href: link({ ...here, id: row.id }), ariaCurrent: String(row.id) === here.id ? "true" : null },
    el("b", { className: "line" }, row.title),
    el("span", { className: "weight", title: "Weight of evidence" }, number(Math.round(row.weight))),
    el("span", { className: "line wide" }, names(row)),
    el("span", { className: "line wide soft" }, badges(row), `#${row.id} · ${clock(row.start).slice(0, 16)}`, row.response && !row.response.startsWith("alarm") && ` · ${row.response}`),
  );
}

function nothing({ search, view = "open" }, { counts, status }) {
  if (search) return empty("Nothing matches", soft("Search takes an id, or a part of a host, user, address or alert."));
  if (counts.all) return empty(view === "open" ? "Nothing to review" : "None", view === "open" && soft("Every incident is marked."));
  return empty("No incidents", soft(status.running ? "They appear here as the watcher raises them." : "This watcher has raised none."));
}

// j and k go down and up. Once the chosen incident has left the list, j goes to the one that took its place.
let position = 0;
addEventListener("keydown", (event) => {
  const step = { j: 1, k: -1 }[event.key];
  if (!step || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog")) return;
  const items = [...document.querySelectorAll(".item")];
  const at = items.findIndex((node) => node.ariaCurrent);
  const next = items[at < 0 ? Math.min(items.length - 1, position - (step < 0)) : at + step];
  next?.click();
  next?.scrollIntoView({ block: "nearest" });
});

export async function incidents({ path, view, search, order, offset }, summary) {
  const found = await listing("api/watcher/incidents", { path, view, search, order, offset });
  if (!place().id && place().path === path && isWide() && found.rows.length) remember({ id: found.rows[0].id });
  const here = place();
  const gone = (error) => (error.status === 422 ? null : Promise.reject(error));
  const chosen = here.id && (await call(`api/watcher/incident?${query({ path, id: here.id })}`).catch(gone));
  const at = found.rows.findIndex((row) => row.id === chosen?.id);
  if (at >= 0) position = at;
  const tab = ([name, text]) =>
    el("button", { ariaPressed: String(name === (view ?? "open")), onclick: () => go({ view: name, offset: null, id: null }) }, text, badge("plain", number(summary.counts[name])));
  return [
    tiles(path, summary, here.id ? "aside" : ""),
    el(
      "div",
      { key: "split", className: `split ${here.id ? "chosen" : ""}` },
      el(
        "section",
        { className: "queue", ariaLabel: "Queue" },
        el("div", { className: "tabs" }, Object.entries(VIEWS).map(tab)),
        el("div", { className: "tools" }, searchBox(search, "Host, user, address or alert"), choice({ ariaLabel: "Order", onchange: ({ target }) => go({ order: target.value, offset: null }) }, [["rank", "Ranked"], ["newest", "Newest"]], order ?? "rank")),
        pager(found),
        found.rows.length ? el("div", { key: "rows", className: "card rows" }, found.rows.map((row) => item(row, here))) : nothing(here, summary),
      ),
      el(
        "section",
        { key: here.id, className: "detail", ariaLabel: "Incident" },
        here.id && el("a", { className: "back", href: link({ ...here, id: null }) }, "‹ Queue"),
        chosen ? incident(path, chosen, summary.status.running) : here.id && note("warning", `There is no incident ${here.id}. Unmarked ones are dropped after a time.`),
      ),
    ),
  ];
}
