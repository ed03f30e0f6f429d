// The console's frame: which page is shown, and keeping a watcher's pages fresh.
import { call, el, fault, note, number, signIn, takeToken } from "../common.js";
import { badge, patch } from "./dom.js";
import { examine } from "./examine.js";
import { EXAMINED, files } from "./files.js";
import { health } from "./health.js";
import { incidents } from "./incidents.js";
import { link, place, query, remember } from "./place.js";
import { blocks, decisions, mutes } from "./tables.js";

const INVITATION = "Open the link that `tocsin serve` printed, or paste its token.";
const PAGES = { incidents, blocks, mutes, decisions, health };
const [REFRESH, RESCAN, PATIENCE] = [2000, 20000, 10000];
const [header, main] = ["header", "main"].map((tag) => document.querySelector(tag));
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const unknown = (sentence) => ({ condition: { tone: "bad", label: "Unknown", sentence } });

let contents, scanned, timer, watchdog, chosen, drawn;
let summaries = new Map();
let leaving = new AbortController();

function frame(page) {
  const watchers = contents.entries.filter((entry) => summaries.has(entry.path)).sort((a, b) => a.path.localeCompare(b.path));
  const tab = (name, path) => el("a", { href: link({ page: name, path }), ariaCurrent: name === page || (name === "files" && page in EXAMINED) ? "page" : null }, capital(name));
  const chip = ({ path, title }) => {
    const { condition, counts } = summaries.get(path);
    const here = { className: `chip ${condition.tone}`, href: link({ page: page in PAGES ? page : "incidents", path }), title: `${path}: ${condition.sentence}`, ariaCurrent: path === chosen ? "true" : null };
    return el("a", here, el("b", {}, title.replace(/\.state$/, "")), el("span", { className: "condition" }, condition.label), counts?.open > 0 && badge("plain", number(counts.open)));
  };
  patch(
    header,
    el("h1", { className: "brand" }, "Tocsin ", el("span", {}, contents.folder)),
    el("nav", { ariaLabel: "Pages" }, chosen && Object.keys(PAGES).map((name) => tab(name, chosen)), tab("files")),
    el("div", { className: "watchers" }, page in PAGES && watchers.map(chip)),
  );
  const open = page in PAGES && summaries.get(chosen)?.counts?.open;
  document.title = `${open ? `(${number(open)}) ` : ""}${capital(page)} · Tocsin`;
}

// What is on the page may no longer be true, and must not go on saying that all is well.
function doubt(error) {
  const sentence = error?.status ? `Sorry: ${error.message}.` : "The console's server does not answer, so the watcher's state is not known.";
  summaries = new Map([...summaries.keys()].map((path) => [path, unknown(sentence)]));
  if (contents) frame(place().page in PAGES ? place().page : "files");
  patch(main, note("bad", sentence));
}

async function summarise(paths) {
  const one = (path) => call(`api/watcher/summary?${query({ path })}`).catch((error) => (error.status > 401 ? unknown(error.message) : Promise.reject(error)));
  return new Map(await Promise.all(paths.map(async (path) => [path, await one(path)])));
}

async function visit(signal) {
  const asked = place();
  if (!(asked.page in PAGES) || !(Date.now() - scanned < RESCAN) || !summaries.has(asked.path)) [contents, scanned] = [await call("api/contents"), Date.now()];
  const paths = contents.entries.filter((entry) => entry.kind === "watcher").map((entry) => entry.path);
  const found = await summarise(paths);
  // A click changes the address before `hashchange` tells of it, and `remember` must not change it back.
  if (signal.aborted || place().page !== asked.page || place().path !== asked.path) return true;
  summaries = found;
  const wanted = asked.page === "watcher" ? "health" : asked.page;
  const page = wanted in PAGES || wanted in EXAMINED ? wanted : wanted !== "files" && paths.length ? "incidents" : "files";
  chosen = (page in PAGES && asked.path) || (found.has(chosen) && chosen) || paths.find((path) => found.get(path).status?.running) || paths[0];
  if (page in PAGES) remember({ page, path: chosen });
  const summary = found.get(chosen) ?? unknown(`There is no watcher ${chosen} in the folder.`);
  const content = page === "files" ? files(contents) : page in PAGES && (summary.status ? await PAGES[page](place(), summary) : note("bad", summary.condition.sentence));
  if (signal.aborted) return;
  frame(page);
  const view = `${page} ${chosen} ${matchMedia("(max-width: 899px)").matches && place().id}`;
  if (view !== drawn) [drawn] = [view, main.replaceChildren(), scrollTo(0, 0)];
  if (page in EXAMINED) examine(page, asked.path, contents.entries, signal);
  else patch(main, content);
  return page in PAGES;
}

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  [timer, watchdog].forEach(clearTimeout);
  if (!takeToken()) return signIn(INVITATION);
  watchdog = setTimeout(doubt, PATIENCE);
  const began = Date.now();
  const again = await visit(signal).catch((error) => {
    if (signal.aborted) return;
    doubt(error);
    return error.status !== 401 || signIn(`The console has a new token, or this one is wrong. ${INVITATION}`);
  });
  if (signal.aborted) return;
  clearTimeout(watchdog);
  // A slow search must not keep a core from the watcher.
  if (again) timer = setTimeout(route, Math.min(PATIENCE, Math.max(REFRESH, 4 * (Date.now() - began))));
}

document.getElementById("fault").onclick = () => fault(null);
addEventListener("hashchange", () => (fault(null), route()));
addEventListener("redraw", route);
route();
