// How a watcher is: its condition, its inputs, its false alarms against the budget, and its beliefs.
import { call, el, figures, note, number, table } from "../common.js";
import { beliefChart } from "./belief.js";
import { badge, clock, count, duration, shape, soft } from "./dom.js";
import { link, query } from "./place.js";

const WEEK = 7 * 86400;
const total = (counts = {}) => Object.values(counts).reduce((sum, n) => sum + n, 0);
const logOdds = (chance) => Math.max(-40, Math.min(40, Math.log(chance / (1 - chance))));
const allowance = (rate) => rate.budget || rate.promised;

// A rate from a few hours says nothing, so the count stands beside what the budget allows in that time.
function spending(rate) {
  if (!rate) return { tone: "plain", value: "Not known", detail: "until the watcher has run" };
  const allowed = allowance(rate) * rate.weeks;
  const over = rate.incidents > Math.ceil(allowed);
  return {
    tone: rate.parted ? "bad" : over ? "warning" : "plain",
    value: `${number(rate.incidents)} in ${duration(rate.weeks * WEEK)}${over ? ": over budget" : ""}`,
    detail: `the ${rate.budget ? "budget" : "promise"} is ${number(allowance(rate))} a week`,
  };
}

export function tiles(path, { status, condition }, className) {
  const tile = (page, label, { tone, value, detail }) =>
    el("a", { className: `card tile ${tone}`, href: link({ page, path }), title: detail }, el("span", { className: "soft" }, label), el("b", { className: "line" }, value), el("span", { className: "line soft" }, detail));
  return el(
    "div",
    { key: "tiles", className: `tiles ${className}` },
    tile("health", "Watcher", { ...condition, value: condition.label, detail: (status.running && status.faults[0]) || condition.sentence }),
    tile("blocks", "Blocks in force", { tone: "plain", value: number(status.blocks), detail: status.enforcing ? `${count(status.withheld, "action")} withheld since the start` : "this watcher does not enforce" }),
    tile("health", status.false_alarms?.marked_only === false ? "False or unreviewed" : "False alarms", spending(status.false_alarms)),
  );
}

// The count so far, as a staircase, beside the budget's straight line. `hours` are [seconds ago, incidents].
function budgetChart(rate, hours, now) {
  const span = rate.weeks * WEEK;
  const allowed = allowance(rate) * rate.weeks;
  const top = Math.ceil(Math.max(1, allowed, rate.incidents));
  const [x, y] = [(ago) => Math.max(0, 100 - (100 * ago) / span), (n) => 100 - (100 * n) / top];
  let sum = 0;
  const stairs = hours.map(([ago, n]) => `H${x(ago)}V${y((sum += n))}`).join("");
  const plot = shape(
    "svg",
    { class: "plot", viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "False alarms and the budget" },
    [0, 100].map((at) => shape("path", { class: "grid", d: `M0,${at}H100` })),
    shape("path", { class: "threshold", d: `M0,100L100,${y(allowed)}` }),
    shape("path", { class: "spent", d: `M0,100${stairs}H100` }),
  );
  const ends = (className, ...texts) => el("div", { className: `${className} soft` }, texts.map((text) => el("span", {}, text)));
  const counted = rate.marked_only ? "Incidents that are marked false" : "Incidents that are not marked as intrusions";
  return el(
    "figure",
    {},
    el("div", { className: "card budget" }, ends("scale", number(top), 0), plot, ends("ends", clock(now - span).slice(0, 16), clock(now).slice(0, 16))),
    el("figcaption", {}, `${counted}, added up. The dashed line is ${number(allowance(rate))} a week.`, rate.promised_high > rate.promised && ` The policy promised ${number(rate.promised)} a week, and at most ${number(rate.promised_high)}.`),
  );
}

function beliefs({ trace, status }) {
  const points = trace.map(([place, chance]) => ({ place, belief: logOdds(chance), threshold: logOdds(status.threshold) }));
  const ends = [points[0].place, points.at(-1).place];
  return el(
    "figure",
    {},
    el("div", { className: "card" }, beliefChart(points, { ends, labels: ends.map(clock), stems: true })),
    el("figcaption", {}, "Each stem is the highest belief in an intrusion since the checkpoint before. The first threshold is dashed."),
  );
}

export async function health({ path }, { condition }) {
  const view = await call(`api/watcher?${query({ path })}`);
  const { status } = view;
  const rate = status.false_alarms;
  const spent = spending(rate);
  const state = (name) => (!status.running || status.replay ? "-" : status.log_healthy[name] === 0 ? badge("bad", "faulty") : badge("good", "read"));
  const inputs = [["log", "prose", (name) => name], ["state", "word", state], ...["lines", "events", "broken_lines"].map((key) => [key.replace("_", " "), "number", (name) => number(status[key][name])])];
  const sinks = Object.keys(status.undelivered ?? {});
  const outputs = [["sink", "word", (name) => name], ["waiting", "number", (name) => number(status.undelivered[name])], ["failures", "number", (name) => number(status.failures[name === "nftables" ? "firewall" : name] ?? 0)]];
  return [
    note(condition.tone, condition.sentence),
    status.faults.map((text) => note("bad", status.running ? text : `When it last ran: ${text}`)),
    status.maintenance.map(({ start, end }) => note("warning", `Maintenance from ${start} to ${end}.`)),
    figures(
      ["Events", number(total(status.events)), `since the start; ${number(status.late_events ?? 0)} came too late`],
      ["Latest event", status.clock_seconds ? clock(status.clock_seconds).slice(11) : "none", status.clock_seconds ? `${clock(status.clock_seconds).slice(0, 10)}, UTC` : ""],
      ["Decisions", number(total(status.decisions)), `since the start; ${number(status.withheld ?? 0)} withheld`],
      ["Policy", status.policy ?? "-", status.adaptation_paused ? "adaptation is paused" : "tocsin manage policies lists them"],
    ),
    rate && status.clock_seconds > 0 && [
      el("h2", {}, "False alarms against the budget"),
      el("p", {}, el("b", {}, spent.value), ` (${spent.detail}).`, rate.parted && " Chance cannot explain that: mark the true ones, mute the noisy rules, or learn again."),
      budgetChart(rate, view.false_incidents, status.clock_seconds),
    ],
    el("h2", {}, "Logs"),
    table(inputs, Object.keys(status.lines ?? {})),
    sinks.length > 0 && [el("h2", {}, "Sinks"), table(outputs, sinks)],
    view.trace.length > 1 && view.trace[0][0] < view.trace.at(-1)[0] && [el("h2", {}, "Belief"), beliefs(view)],
    status.saved && soft(`Saved at ${clock(status.saved)} UTC.`),
  ];
}
