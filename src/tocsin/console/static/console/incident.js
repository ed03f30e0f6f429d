// One incident: what can be done about it, its story, its names, and its timeline with the alerts themselves.
import { el, number } from "../common.js";
import { act, markButtons, mute, unblockButton } from "./actions.js";
import { badge, clock, count, duration, shape, soft } from "./dom.js";
import { link } from "./place.js";

const [MOST_LANES, LANE, FEW_NAMES] = [10, 26, 5];

export function badges({ urgent, verdict, open }) {
  const marked = verdict !== "unreviewed";
  return [
    urgent && badge("bad", urgent),
    marked && badge(verdict === "true" ? "bad" : "plain", verdict === "true" ? "intrusion" : "false alarm"),
    marked && open && badge("warning", "news since"),
  ];
}

// A lane for each host, with a dot for each step and a line for each decision.
function lanes({ steps, decisions, evidence, start, end }) {
  const named = evidence.hosts.slice(0, MOST_LANES).map(([name]) => name);
  const laneOf = (step) => (named.includes(step.host) ? step.host : named.length ? "elsewhere" : "site");
  const all = [...new Set([...named, ...steps.map(laneOf)])].filter((name) => steps.some((step) => laneOf(step) === name));
  const last = Math.max(end, ...decisions.map((own) => own.seconds));
  const x = (seconds) => `${2 + (96 * (Math.max(seconds, start) - start)) / Math.max(last - start, 1e-9)}%`;
  const y = (name) => LANE * (all.indexOf(name) + 0.5);
  const heaviest = Math.max(1, ...steps.map((step) => step.weight));
  const radius = (step) => 3 + 7 * Math.sqrt(Math.max(0, step.weight) / heaviest);
  const plot = shape(
    "svg",
    { class: "plot", height: LANE * all.length, role: "img", "aria-label": "Steps on each host over time" },
    all.map((name) => shape("line", { class: "grid", x1: 0, x2: "100%", y1: y(name), y2: y(name) })),
    decisions.map((own) => shape("line", { class: "decided", x1: x(own.seconds), x2: x(own.seconds), y1: 0, y2: "100%" })),
    steps.map((step) => shape("circle", { class: "step", cx: x(step.seconds), cy: y(laneOf(step)), r: radius(step) }, shape("title", {}, step.signature))),
  );
  return el(
    "figure",
    {},
    el("div", { className: "lanes" }, el("div", {}, all.map((name) => el("div", { className: "line", title: name }, name))), plot, el("div", { className: "ends soft" }, el("span", {}, clock(start).slice(11)), el("span", {}, `+${duration(last - start)}`))),
    el("figcaption", {}, "A dot is a rule's first alert on a host, sized by its weight. An orange line is a decision."),
  );
}

function names(path, title, weights, total) {
  const max = Math.max(1e-9, weights[0]?.[1]);
  const row = ([name, value]) =>
    el("li", {}, el("a", { className: "line", title: `All incidents with ${name}`, href: link({ page: "incidents", path, view: "all", search: name }) }, name), el("progress", { max, value: Math.max(0, value), title: `weight ${number(value)}` }));
  const more = el("details", {}, el("summary", {}, `${number(total - FEW_NAMES)} more`), el("ul", {}, weights.slice(FEW_NAMES).map(row)), total > weights.length && soft(`The ${weights.length} weightiest.`));
  return total > 0 && el("div", { key: title }, el("h3", {}, title), el("ul", {}, weights.slice(0, FEW_NAMES).map(row)), total > FEW_NAMES && more);
}

function stepEntry(path, step) {
  const facts = [step.host && `on ${step.host}`, step.user && `${step.count > 1 ? "first " : ""}as ${step.user}`, step.reason, count(step.count, "alert"), `weight ${step.weight.toFixed(1)}`, ...step.tactics];
  return [
    el("b", {}, step.signature),
    el("button", { className: "quiet", ariaLabel: `Mute ${step.signature}`, onclick: () => mute(path, step) }, "Mute"),
    soft(facts.filter(Boolean).join(" · ")),
    el("pre", {}, step.lines.join("\n")),
  ];
}

function timeline(path, { steps, decisions }) {
  const entries = [
    ...steps.map((step) => [step.seconds, "", [step.signature, step.host, step.reason].join(), stepEntry(path, step)]),
    ...decisions.map((own) => [own.seconds, "decided", own.id, [el("b", {}, own.summary), soft([`decision ${own.id}`, own.note].filter(Boolean).join(" · "))]]),
  ].sort((a, b) => a[0] - b[0]);
  const day = (k) => clock(entries[k][0]).slice(0, 10);
  const time = (k) => el("time", {}, clock(entries[k][0]).slice(11), k > 0 && day(k) !== day(k - 1) && el("b", {}, day(k).slice(5)));
  return el("ol", { className: "timeline" }, entries.map(([, className, key, content], k) => el("li", { key, className }, time(k), el("div", {}, content))));
}

export function incident(path, own, running) {
  // Alarms that came after this drawing stay unmarked, and keep the incident in the queue.
  const send = (value) => act("marks", { path, incident: own.id, alarm: own.decisions.at(-1)?.id ?? 0, true: value });
  const blocked = [...new Set(own.blocks.map((block) => block.source))];
  const lifts = blocked.some((source) => own.decisions.some((decision) => decision.source === source));
  return el(
    "article",
    { className: "card" },
    el(
      "div",
      { className: "actions" },
      markButtons(own.verdict, send, ["Intrusion", "False alarm", "Clear"], own.open ? null : own.verdict),
      el("span", { className: "gap" }),
      el("button", { key: "mute", onclick: () => mute(path, { signature: own.title, host: own.host }) }, "Mute…"),
      blocked.map((source) => unblockButton(path, source, `Unblock ${source}`)),
    ),
    el("h2", {}, own.title),
    soft(badges(own), `Incident ${own.id} · ${clock(own.start)} UTC · weight ${own.weight.toFixed(1)}`, own.ongoing && running && " · may still grow"),
    el("p", { className: "story" }, own.story),
    own.blocks.map((block) => el("p", { className: "note warning" }, `${block.source} is under a ${block.action} until ${clock(Date.parse(block.until) / 1000)} UTC.`, lifts && " Marking this a false alarm lifts it.")),
    own.tactics.length > 0 && el("ol", { key: "tactics", className: "tactics", ariaLabel: "Tactics, in order" }, own.tactics.map((name) => el("li", {}, badge("neutral", name)))),
    el("div", { key: "names", className: "names" }, Object.entries({ hosts: "Hosts", users: "Users", addresses: "Addresses" }).map(([key, title]) => names(path, title, own.evidence[key], own.counts[key]))),
    el("h3", {}, "Timeline"),
    own.steps.length > 1 && own.end > own.start && lanes(own),
    timeline(path, own),
    soft("Times are UTC. Each step shows its first three alerts. Each 2.3 of weight makes an intrusion ten times as likely."),
  );
}
