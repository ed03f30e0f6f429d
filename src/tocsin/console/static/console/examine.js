// Examining a policy: step, run to a breakpoint, and move the threshold.
import { belief, beliefChart } from "./belief.js";
import { call, el, fault, figures, note, number, show, table } from "../common.js";
import { choice, labelled, patch } from "./dom.js";
import { link, place, query, remember } from "./place.js";

const captions = {
  pomdp: "Dots are actions other than the episode's commonest.",
  episode: "The line is the share of hosts that blue saw compromised, dots are its actions, and steps with any host compromised are shaded.",
};
const signed = (value) => `${value > 0 ? "+" : ""}${number(value)}`;

export async function examine(kind, path, entries, signal) {
  const kept = place();
  const whole = (text) => Math.max(0, Math.round(Number(text)) || 0);
  const subject = { kind, path, policy: kept.policy ?? "", incidents: kept.incidents, seed: whole(kept.seed) };
  const thresholded = kind !== "episode" && kind !== "pomdp";
  const move = { at: whole(kept.step - 1), shift: Number(kept.shift) || 0, source: kept.source, breakpoints: { action: true, steps: [] } };
  const [news, graph, now, steps, changes, where] = ["div", "div", "div", "div", "div", "span"].map((tag) => el(tag));
  let queue = Promise.resolve();
  let total = 1;

  // One request at a time, each from where the last one ended, so that quick key presses all count.
  function go(change = () => {}, run = 0) {
    queue = queue.then(async () => {
      change();
      move.at = Math.max(0, move.at);
      try {
        const view = await call("api/examine", { subject, move: { ...move, run } });
        if (signal.aborted) return;
        [move.at, total, subject.version] = [view.at, view.total, view.version];
        remember({ policy: subject.policy || null, incidents: subject.incidents, seed: subject.seed || null, step: view.at + 1, shift: move.shift || null, source: move.source });
        fault(null);
        draw(view, run);
      } catch (error) {
        if (signal.aborted) return;
        for (const part of [news, graph, now, steps, changes, where]) part.replaceChildren();
        fault(error);
      }
    });
    return queue;
  }
  const jump = (place) => go(() => (move.at = place));
  const restart = (change) => go(() => (change(), (subject.version = ""), Object.assign(move, { at: 0, source: null }), (move.breakpoints.steps = [])));
  const focus = (source) => go(() => Object.assign(move, { source, at: 0 }));
  const toggle = (step) =>
    go(() => {
      const set = move.breakpoints.steps;
      move.breakpoints.steps = set.includes(step) ? set.filter((each) => each !== step) : [...set, step];
    });

  function draw(view, run) {
    const row = view.rows.find((each) => each.place === view.at);
    const held = !row.action && row.threshold != null && row.belief >= row.threshold;
    const what = { episode: "Share seen compromised", pomdp: "Belief in the true state" }[kind] ?? "Belief";
    const reload = el("button", { className: "quiet", onclick: () => go(() => (subject.version = "")) }, "Read it again");
    patch(news, view.outdated && note("warning", "A file has changed since it was read. ", reload));
    if (labels) labels.value = view.incidents;
    where.replaceChildren(`Step ${number(view.at + 1)} of ${number(view.total)}${run && !view.halted ? "; no breakpoint on the way" : ""}`);
    if (move.source) where.append(el("button", { className: "quiet", onclick: () => focus(null) }, `Only ${move.source}: show all`));
    graph.replaceChildren(beliefChart(view.chart, { ends: [0, view.total - 1], labels: ["first step", "last step"], cursor: view.at, onpick: jump, shares: kind === "episode" }));
    now.replaceChildren(
      el("p", { className: "note neutral", id: "observation" }, el("b", {}, row.when), row.source && ` · ${row.source}`, ` · ${row.observation}`),
      figures(...[
        [what, belief(row.belief), row.evidence == null ? "" : `evidence ${signed(row.evidence)}`],
        thresholded && ["Threshold", belief(row.threshold), move.shift ? `moved by ${signed(move.shift)}` : ""],
        ["Action", row.action ?? (kind === "pomdp" ? "the usual" : "none"), [row.changed && `was: ${row.was ?? "none"}`, held && "it acted a moment ago"].filter(Boolean).join("; ")],
        kind !== "pomdp" && ["Truth", row.intrusion == null ? "unknown" : row.intrusion ? "intrusion" : "quiet", view.incidents && `labels: ${view.incidents}`],
      ].filter(Boolean)),
    );
    const dot = (r) => el("button", { className: "dot", ariaLabel: `Breakpoint at step ${r.place + 1}`, ariaPressed: String(move.breakpoints.steps.includes(r.step)), onclick: () => toggle(r.step) });
    const columns = [
      ["break", "word", dot],
      ["when", "word", (r) => el("button", { className: "quiet", onclick: () => jump(r.place) }, r.when)],
      view.rows.some((r) => r.source) && ["source", "word", (r) => (r.source ? el("button", { className: "quiet", title: "Show only this source", onclick: () => focus(r.source) }, r.source) : "site")],
      ["observation", "prose", (r) => r.observation],
      [what.toLowerCase(), "number", (r) => belief(r.belief)],
      thresholded && ["threshold", "number", (r) => belief(r.threshold)],
      ["action", "word", (r) => r.action ?? (r.was ? el("s", {}, r.was) : "")],
    ];
    patch(steps, table(columns.filter(Boolean), view.rows));
    steps.querySelectorAll("tbody tr")[view.rows.indexOf(row)].className = "marked";
    const changed = [
      ["when", "word", (c) => el("button", { className: "quiet", onclick: () => jump(c.place) }, c.when)],
      ["source", "word", (c) => c.source ?? "-"],
      ["was", "word", (c) => c.was ?? "none"],
      ["would be", "word", (c) => c.action ?? "none"],
    ];
    const summary = `${number(view.actions)} actions in place of ${number(view.actions_before)}.`;
    const listed = view.changes.length ? table(changed, view.changes, view.changes.length === 200 && "The first 200.") : el("p", {}, "Nothing.");
    patch(changes, move.shift !== 0 && [el("h2", {}, "What would have changed"), note("neutral", summary), listed]);
  }

  const controls = {
    Home: ["First", () => jump(0)],
    PageUp: ["Run back", () => go(undefined, -1)],
    ArrowLeft: ["← Back", () => go(() => move.at--)],
    ArrowRight: ["Forward →", () => go(() => move.at++)],
    PageDown: ["Run", () => go(undefined, 1)],
    End: ["Last", () => jump(total - 1)],
  };
  const onkey = (event) => {
    const typing = event.target.matches("input, select") && !(event.target.type === "range" && event.key.startsWith("Page"));
    if (!controls[event.key] || event.altKey || typing) return;
    event.preventDefault();
    controls[event.key][1]();
  };
  addEventListener("keydown", onkey, { signal });

  const point = (key, properties, read) =>
    el("input", { id: `break-${key}`, ...properties, onchange: ({ target }) => target.reportValidity() && go(() => (move.breakpoints[key] = read(target))) });
  const setShift = (value) => go(() => (slider.value = move.shift = value));
  const slider = el("input", { id: "shift", type: "range", min: -12, max: 12, step: 0.1, value: move.shift, onchange: () => setShift(Number(slider.value)) });
  const named = (wanted) => entries.filter((entry) => entry.kind === wanted).map((entry) => entry.path);
  const setting = (key) => ({ target }) => restart(() => (subject[key] = key === "seed" ? whole(target.value) : target.value));
  let settings = null;
  let labels = null;
  where.append("Reading…");
  if (kind === "model" || kind === "pomdp") {
    settings = labelled(`The ${kind === "model" ? "exact" : "saved"} policy, on the episode with seed`, el("input", { type: "number", min: 0, value: subject.seed, onchange: setting("seed") }));
  } else if (kind !== "episode") {
    show(where);
    const suited = await call(`api/policies?${query({ log: path })}`).catch(() => []);
    if (signal.aborted) return;
    subject.policy ||= suited[0] ?? "";
    const policies = [...new Set([...suited, ...named("policy")])].map((name) => [name, suited.includes(name) ? name : `${name} (does not suit)`]);
    labels = choice({ id: "labels", onchange: setting("incidents") }, [["", "none"], ...named("incidents").map((name) => [name])], "");
    settings = [labelled("Policy", choice({ id: "policy", onchange: setting("policy") }, policies, subject.policy)), labelled("Labels", labels)];
  }
  show(
    el("h2", {}, el("a", { href: link({ page: "files" }) }, "Files"), ` / ${path}`),
    settings && el("div", { className: "row settings" }, settings),
    news,
    el(
      "figure",
      {},
      el("div", { className: "card" }, graph),
      el("figcaption", {}, "Click to go to a step. ", captions[kind] ?? "The threshold is dashed, dots are actions, rings are actions no longer taken, and known intrusions are shaded.", subject.policy && " A step is an event that bears evidence."),
    ),
    el("div", { className: "row" }, Object.entries(controls).map(([key, [text, onclick]]) => el("button", { onclick, title: key }, text)), where),
    el(
      "div",
      { className: "row settings" },
      el("b", {}, "Break at"),
      el("label", {}, point("action", { type: "checkbox", checked: true }, (input) => input.checked), " an action"),
      el("label", {}, point("change", { type: "checkbox" }, (input) => input.checked), " a changed action"),
      labelled("belief over", point("belief", { type: "number", min: 0, max: 0.999999999, step: "any" }, (input) => input.valueAsNumber || null)),
      labelled("text", point("text", { type: "search", placeholder: "name, address, time" }, (input) => input.value)),
    ),
    thresholded && el("div", { className: "row settings" }, el("b", {}, "Threshold"), labelled("lower", slider, " higher"), el("button", { className: "quiet", onclick: () => setShift(0) }, "Reset")),
    now,
    steps,
    changes,
  );
  await go();
}
