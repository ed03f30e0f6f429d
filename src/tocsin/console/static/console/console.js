// The console's front page, and the way to its others. The place is kept in the address, after the #.
import { call, el, fault, note, show, signIn, table, takeToken } from "../common.js";
import { examine } from "./examine.js";
import { watcher } from "./watcher.js";

const INVITATION = "Open the link that `tocsin serve` printed, or paste its token.";
const place = (page, path) => `#${new URLSearchParams({ page, path })}`;
const modified = ["modified", "word", (entry) => entry.modified.replace("T", " ").slice(0, 16)];
const file = ["file", "prose", (entry) => entry.path];

function home({ entries, models, cut }) {
  const of = (...kinds) => entries.filter((entry) => kinds.includes(entry.kind));
  const part = (title, rows, columns, hint) => [
    el("h2", {}, title),
    rows.length ? table(columns, rows) : el("p", { className: "soft" }, hint),
  ];
  const name = (href) => ["name", "", (entry) => el("a", { href: href(entry) }, entry.title)];
  const folderOf = (entry) => entry.path.replace(/[^/]*$/, "");
  const traces = new Set(of("trace").map(folderOf));
  const kinds = { log: "log", trace: "twin trace", model: "stopping model", pomdp: "POMDP policy", episode: "network episode" };
  show(
    cut && note("warning", "This folder has more files than the console looks at. Serve a smaller one."),
    part("Reports", of("report"), [name((e) => e.url), ["kind", "word", (e) => e.detail], file, modified], "None yet. Most commands write one with --report."),
    part("Watchers", of("watcher"), [name((e) => place("watcher", e.path)), file], "None. Give tocsin watch a --state inside this folder."),
    part("Triage desks", of("desk"), [name((e) => e.url), file, modified], "None. Make a project here with tocsin triage."),
    part("Examine a policy", of(...Object.keys(kinds)).filter((e) => e.kind !== "log" || !traces.has(folderOf(e))), [name((e) => place(e.kind, e.path)), ["kind", "word", (e) => kinds[e.kind]], file, modified], "No logs, traces or episodes here."),
    el("p", { className: "row" }, "Or simulate a built-in model:", models.map((model) => el("a", { href: place("model", model) }, model))),
  );
}

let leaving = new AbortController();

async function route() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  if (!takeToken()) return signIn(INVITATION);
  const { page, path } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  try {
    fault(null);
    const contents = await call("api/contents");
    if (signal.aborted) return;
    const title = !page ? contents.folder : page === "watcher" ? "Watcher" : "Examine";
    document.title = `${title} · Tocsin`;
    document.getElementById("title").textContent = title;
    document.getElementById("who").replaceChildren(page ? el("span", {}, el("a", { href: "#" }, contents.folder), ` / ${path}`) : "");
    if (!page) home(contents);
    else if (page === "watcher") await watcher(path, signal);
    else await examine(page, path, contents.entries, signal);
  } catch (error) {
    fault(error);
    if (error.status === 401) signIn(INVITATION);
  }
}

addEventListener("hashchange", route);
route();
