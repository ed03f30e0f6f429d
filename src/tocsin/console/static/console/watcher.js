// The live view of a watcher. It reads the state that the watcher saves, so it also works on one that has stopped.
import { beliefChart } from "./belief.js";
import { call, el, fault, figures, note, number, show, table } from "../common.js";

const total = (counts = {}) => Object.values(counts).reduce((sum, count) => sum + count, 0);
const logOdds = (chance) => Math.max(-40, Math.min(40, Math.log(chance / (1 - chance))));
const clock = (seconds) => `${new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ")} UTC`;

function chart({ trace, status }) {
  if (trace.length < 2) return null;
  const points = trace.map(([place, chance]) => ({ place, belief: logOdds(chance), threshold: logOdds(status.threshold) }));
  const ends = [points[0].place, points.at(-1).place];
  return el(
    "figure",
    {},
    el("div", { className: "card" }, beliefChart(points, { ends, labels: ends.map(clock) })),
    el("figcaption", {}, status.sources ? "The highest belief in any source, at each checkpoint." : "The highest belief in an intrusion, at each checkpoint.", " The first threshold is dashed."),
  );
}

function draw(view, mark) {
  const { status, running, alarms, blocks, muted } = view;
  const sick = Object.entries(status.log_healthy ?? {}).filter(([, healthy]) => !healthy);
  const verdict = (alarm) => (value) =>
    el("button", { ariaPressed: String(alarm.mark === String(value)), onclick: () => mark(alarm.id, value) }, String(value));
  show(
    running
      ? note("good", status.enforcing ? "Running, and enforcing." : "Running, as a dry run.")
      : note("warning", `Not running. Last saved ${status.saved ? clock(status.saved) : "never"}.`),
    sick.map(([name]) => note("bad", `${name} is silent, or cannot be read.`)),
    total(status.failures) > 0 && note("bad", "Failures: ", Object.entries(status.failures).filter(([, n]) => n).map(([part, n]) => `${part} ${n}`).join(", ")),
    figures(
      ["Events", number(total(status.events)), `${number(total(status.lines))} lines, ${number(total(status.broken_lines))} broken`],
      ["Decisions", number(alarms[0]?.id ?? 0), `policy ${status.policy ?? "-"}`],
      ["Blocks in force", number(blocks.length), `${number(status.sources ?? 0)} sources held`],
      ["Log clock", status.clock_seconds ? clock(status.clock_seconds).slice(11) : "-", status.clock_seconds ? clock(status.clock_seconds).slice(0, 10) : ""],
    ),
    chart(view),
    el("h2", {}, "Latest decisions"),
    alarms.length
      ? table(
          [
            ["time", "word", (a) => clock(a.seconds).slice(0, 19)],
            ["source", "word", (a) => a.source ?? "site"],
            ["action", "word", (a) => a.action + (a.enforced || a.action === "notify" ? "" : " (dry)")],
            ["why", "prose", (a) => a.withheld ?? a.note ?? a.evidence.slice(0, 3).map((clue) => `${clue.signature} ×${clue.count}`).join("; ")],
            ["was it an intrusion?", "word", (a) => a.kind === "alarm" && el("div", { className: "row" }, [true, false].map(verdict(a)))],
          ],
          alarms,
        )
      : el("p", { className: "soft" }, "None yet."),
    blocks.length > 0 && [
      el("h2", {}, "Blocks"),
      table(["source", "action", "until"].map((key) => [key, "word", (block) => block[key]]), blocks, "To lift one: tocsin manage unblock ADDRESS --state DIR"),
    ],
    muted.length > 0 && [el("h2", {}, "Muted"), el("ul", {}, muted.map((name) => el("li", {}, name)))],
  );
}

export async function watcher(path, signal) {
  let shown;
  const mark = (alarm, value) => call("api/watcher/marks", { path, alarm, true: value }).then(refresh, fault);
  async function refresh() {
    const view = await call(`api/watcher?${new URLSearchParams({ path })}`);
    if (signal.aborted) return;
    fault(null);
    const text = JSON.stringify(view);
    if (text !== shown) draw(view, mark);
    shown = text;
  }
  await refresh();
  const timer = setInterval(() => (signal.aborted ? clearInterval(timer) : refresh().catch(fault)), 1000);
}
