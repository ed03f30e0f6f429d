// What else the folder holds, and the way in for a folder that has no watcher.
import { call, el, fault, note, table } from "../common.js";
import { choice, empty, soft } from "./dom.js";
import { link, query } from "./place.js";

export const EXAMINED = { log: "log", trace: "twin trace", model: "stopping model", pomdp: "POMDP policy", episode: "network episode" };
const modified = ["modified (UTC)", "word", (entry) => entry.modified.replace("T", " ").slice(0, 16)];
const file = ["file", "prose", (entry) => entry.path];
const folderOf = (entry) => entry.path.replace(/[^/]*$/, "");

export function files({ entries, models, cut }) {
  const of = (...kinds) => entries.filter((entry) => kinds.includes(entry.kind));
  const part = (title, rows, columns, hint) => [el("h2", {}, title), rows.length ? table(columns, rows) : soft(hint)];
  const name = (href) => ["name", "", (entry) => el("a", { href: href(entry) }, entry.title)];
  const traces = new Set(of("trace").map(folderOf));
  const subjects = of(...Object.keys(EXAMINED)).filter((e) => e.kind !== "log" || !traces.has(folderOf(e)));
  return [
    cut && note("warning", "This folder has more files than the console looks at. Serve a smaller one."),
    of("watcher").length ? null : replay(of("log"), of("policy")),
    part("Reports", of("report"), [name((e) => e.url), ["kind", "word", (e) => e.detail], file, modified], "None yet. Most commands write one with --report."),
    part("Triage desks", of("desk"), [name((e) => e.url), file, modified], "None. Make a project here with tocsin triage."),
    part("Examine a policy", subjects, [name((e) => link({ page: e.kind, path: e.path })), ["kind", "word", (e) => EXAMINED[e.kind]], file, modified], "No logs, traces or episodes here."),
    el("p", { className: "row" }, "Or simulate a built-in model:", models.map((path) => el("a", { href: link({ page: "model", path }) }, path))),
    of("watcher").length > 0 && of("log").length > 0 && [el("h2", {}, "Replay a log into a queue"), replayForm(of("log"), of("policy"))],
  ];
}

function replay(logs, policies) {
  const advice = ["Incidents come from a watcher. Serve the folder that holds its ", el("code", {}, "--state"), logs.length ? ", or replay a log:" : "."];
  return empty("No incidents here yet", el("p", {}, advice), logs.length > 0 && replayForm(logs, policies));
}

function replayForm(logs, policies) {
  async function onsubmit(event) {
    event.preventDefault();
    const { log, policy, start } = event.target.elements;
    Object.assign(start, { disabled: true, textContent: "Replaying…" });
    try {
      const [chosen] = policy.value ? [policy.value] : await call(`api/policies?${query({ log: log.value })}`);
      if (!chosen) throw Object.assign(new Error("no policy here suits this log; make one with `tocsin learn`"), { status: 422 });
      location.hash = link({ page: "incidents", path: await call("api/replays", { log: log.value, policy: chosen }) });
    } catch (error) {
      fault(error);
      Object.assign(start, { disabled: false, textContent: "Replay" });
    }
  }
  return el(
    "form",
    { className: "row", onsubmit },
    choice({ name: "log", ariaLabel: "Log" }, logs.map(({ path }) => [path]), logs[0].path),
    choice({ name: "policy", ariaLabel: "Policy" }, [["", "The policy that suits it"], ...policies.map(({ path }) => [path]), ["builtin"]], ""),
    el("button", { name: "start", className: "primary" }, "Replay"),
  );
}
