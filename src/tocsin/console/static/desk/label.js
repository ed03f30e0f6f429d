// An analyst's page: one item at a time, from the keyboard.
import { call, el, fault, figures, note, number, percent, show } from "../common.js";
import { creature, gallery } from "./creature.js";

const KEYS = "1234567890abcdefghijklmnopqrtvwxyz"; // without s and u, which skip and undo
const PAUSES = {
  wait: "Nothing for you just now. This page will look again by itself.",
  spent: "The budget is spent. Thank you.",
  done: "That was the last one. Thank you.",
};

let me, last, timer;
let keys = new Map(); // what each key does now; empty while a call is under way

function button(key, text, action, className = "") {
  const onclick = () => keys.size && act(action);
  if (key) keys.set(key, action);
  return el("button", { onclick, className }, key && el("kbd", {}, key), text);
}

async function act(action) {
  const before = keys;
  keys = new Map();
  clearTimeout(timer);
  try {
    await action();
    fault(null);
  } catch (error) {
    // The item stays on the page, and sending its answer again is safe. A lost lease needs a new item.
    keys = before;
    if (error.status === 409 && action !== advance) await act(advance);
    fault(error);
  }
}

async function advance() {
  const turn = await call("api/next", {});
  if (turn.task) return ask(turn.task);
  const text = PAUSES[turn.state] ?? `This sitting is over. Come back after ${new Date(turn.until).toLocaleString()}.`;
  show(scores(), el("div", { id: turn.state }, note(turn.state === "done" ? "good" : "neutral", text)), el("div", { className: "row" }, undo()));
  if (turn.state === "wait" || turn.state === "rest") timer = setTimeout(look, 3000);
}

async function look() {
  await act(advance);
  if (!document.getElementById("fault").hidden) timer = setTimeout(look, 3000);
}

const undo = () => last && button("u", `Change your last answer (${last.label ?? "skipped"})`, () => ask(last.task, true), "quiet");

function ask(task, correct = false) {
  const shownAt = performance.now();
  const send = (label) => async () => {
    const seconds = (performance.now() - shownAt) / 1000;
    const receipt = await call("api/answers", { lease: task.lease, label, seconds, correct });
    me = me.experiment ? await call("api/me") : { ...me, answered: task.round };
    last = me.experiment || receipt.revealed ? null : { task, label };
    return receipt.revealed ? reveal(task, receipt) : advance();
  };
  const choices = me.classes.map((name, n) => button(KEYS[n], name, send(name)));
  const others = me.experiment ? [] : [button("s", "Skip: I cannot tell", send(null), "quiet"), correct ? button("u", "Keep it", advance, "quiet") : undo()];
  const hint = correct ? note("warning", "You are changing your last answer.") : task.sitting === 0 && task.round === 1 &&
    note("neutral", "Learn to tell these creatures apart by neck, legs and tail. At first you can only guess.");
  draw(task, hint, choices, others);
  document.getElementById("item").dataset.round = task.round;
}

function reveal(task, { label, revealed }) {
  const right = label === revealed;
  const verdict = el("strong", { id: "verdict" }, right ? `Yes, ${revealed}.` : `This one is ${revealed}.`);
  keys.set(" ", advance);
  draw(task, null, [button("Enter", "Continue", advance)], el("span", { className: `note-inline ${right ? "good" : "bad"}` }, verdict));
}

function draw(task, hint, choices, others) {
  const field = ([name, text]) => el("div", { className: text.length > 30 ? "long" : "" }, el("dt", {}, name), el("dd", {}, text));
  const row = el("div", { className: "row choices" }, choices, others);
  const body = task.creature
    ? el("div", { className: "stage" }, el("div", {}, el("div", { className: "card", id: "item" }, creature(task.creature)), row), gallery(me))
    : [el("dl", { className: "card fields", id: "item" }, task.fields.map(field)), row];
  show(scores(task), hint, body);
}

function scores(task) {
  if (!me.experiment) return el("p", { className: "soft", id: "count" }, `You have answered ${number(me.answered)}.`);
  const { practice, rounds, sittings } = me.experiment;
  const accuracy = ["Your accuracy", percent(me.scored ? me.right / me.scored : null), `${me.right} right of ${me.scored}`];
  if (!task) return figures(accuracy);
  if (task.sitting === 0) return figures(["Practice", `${task.round} of ${practice}`, "before the first sitting"], accuracy);
  const round = task.round - practice - (task.sitting - 1) * rounds;
  return figures(["Creature", `${round} of ${rounds}`, `sitting ${task.sitting} of ${sittings}`], accuracy);
}

export async function label(who) {
  me = who;
  addEventListener("keydown", (event) => {
    // A key that is held down must not label the items that follow.
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = keys.get(event.key) ?? keys.get(event.key.toLowerCase());
    if (!action) return;
    event.preventDefault();
    act(action);
  });
  await act(advance);
}
