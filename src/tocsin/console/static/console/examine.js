// Examining a policy: step, run to a breakpoint, and move the threshold.
import { belief, beliefChart } from "./belief.js";
import { call, el, fault, figures, note, number, show, table } from "../common.js";

const labelled = (text, ...inputs) => el("label", {}, text, " ", inputs);
const captions = {
  pomdp: "Dots are actions other than the episode's commonest.",
  episode: "The line is the share of hosts that blue saw compromised, dots are its actions, and steps with any host compromised are shaded.",
};
const signed = (value) => `${value > 0 ? "+" : ""}${number(value)}`;

// The policy that lies nearest to a log in the folder is most likely the one meant.
function policiesFor(path, entries) {
  const shared = (entry) => entry.path.split("/").findIndex((part, k) => part !== path.split("/")[k]);
  return entries.filter((entry) => entry.kind === "policy").sort((a, b) => shared(b) - shared(a));
}

export async function examine(kind, path, entries, signal) {
  const subject = { kind, path };
  const thresholded = kind !== "episode" && kind !== "pomdp";
  const move = { at: 0, shift: 0, source: null, breakpoints: { action: true, steps: [] } };
  const [graph, now, steps, changes, where] = ["div", "div", "div", "div", "span"].map((tag) => el(tag));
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
        [move.at, total] = [view.at, view.total];
        fault(null);
        draw(view, run);
      } catch (error) {
        fault(error);
      }
    });
    return queue;
  }
  const jump = (place) => go(() => (move.at = place));
  const restart = (change) => go(() => (change(), Object.assign(move, { at: 0, source: null }), (move.breakpoints.steps = [])));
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
    where.replaceChildren(`Step ${number(view.at + 1)} of ${number(view.total)}${run && !view.halted ? "; no breakpoint on the way" : ""}`);
    if (move.source) where.append(el("button", { className: "quiet", onclick: () => focus(null) }, `Only ${move.source}: show all`));
    graph.replaceChildren(beliefChart(view.chart, { ends: [0, view.total - 1], labels: ["first step", "last step"], cursor: view.at, onpick: jump, shares: kind === "episode" }));
    now.replaceChildren(
      el("p", { className: "note neutral", id: "observation" }, el("b", {}, row.when), row.source && ` · ${row.source}`, ` · ${row.observation}`),
      figures(...[
        [what, belief(row.belief), row.evidence == null ? "" : `evidence ${signed(row.evidence)}`],
        thresholded && ["Threshold", belief(row.threshold), move.shift ? `moved by ${signed(move.shift)}` : ""],
        ["Action", row.action ?? (kind === "pomdp" ? "the usual" : "none"), [row.changed && `was: ${row.was ?? "none"}`, held && "it acted a moment ago"].filter(Boolean).join("; ")],
        kind !== "pomdp" && ["Truth", row.intrusion == null ? "unknown" : row.intrusion ? "intrusion" : "quiet", ""],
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
    steps.replaceChildren(table(columns.filter(Boolean), view.rows));
    steps.querySelectorAll("tbody tr")[view.rows.indexOf(row)].className = "marked";
    const changed = [
      ["when", "word", (c) => el("button", { className: "quiet", onclick: () => jump(c.place) }, c.when)],
      ["source", "word", (c) => c.source ?? "-"],
      ["was", "word", (c) => c.was ?? "none"],
      ["would be", "word", (c) => c.action ?? "none"],
    ];
    const summary = `${number(view.actions)} actions in place of ${number(view.actions_before)}.`;
    const listed = view.changes.length ? table(changed, view.changes, view.changes.length === 200 && "The first 200.") : el("p", {}, "Nothing.");
    changes.replaceChildren(...(move.shift ? [el("h2", {}, "What would have changed"), note("neutral", summary), listed] : []));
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
    el("input", { id: `break-${key}`, ...properties, onchange: (event) => go(() => (move.breakpoints[key] = read(event.target))) });
  const setShift = (value) => go(() => (slider.value = move.shift = value));
  const slider = el("input", { id: "shift", type: "range", min: -12, max: 12, step: 0.1, value: 0, onchange: () => setShift(Number(slider.value)) });
  let choice = null;
  if (kind === "model" || kind === "pomdp") {
    const onchange = (event) => restart(() => (subject.seed = Math.max(0, Math.round(event.target.valueAsNumber || 0))));
    choice = labelled(`The ${kind === "model" ? "exact" : "saved"} policy, on the episode with seed`, el("input", { type: "number", min: 0, value: 0, onchange }));
  } else if (kind !== "episode") {
    const options = policiesFor(path, entries).map((entry) => el("option", { value: entry.path }, entry.path));
    subject.policy = options[0]?.value ?? "";
    choice = labelled("Policy", el("select", { onchange: (event) => restart(() => (subject.policy = event.target.value)) }, options));
  }
  where.append("Reading…");
  show(
    choice && el("div", { className: "row" }, choice),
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
      labelled("belief over", point("belief", { type: "number", min: 0, max: 1, step: "any" }, (input) => input.valueAsNumber || null)),
      labelled("text", point("text", { type: "search", placeholder: "name, address, time" }, (input) => input.value)),
    ),
    thresholded && el("div", { className: "row settings" }, el("b", {}, "Threshold"), labelled("lower", slider, " higher"), el("button", { className: "quiet", onclick: () => setShift(0) }, "Reset")),
    now,
    steps,
    changes,
  );
  await go();
}
