// An analyst's page: one item at a time, from the keyboard.
import { call, el, fault, figures, note, number, percent, show } from "../common.js";
import { creature, gallery } from "./creature.js";
import * as stopwatch from "./stopwatch.js";
import { lines } from "./text.js";

const KEYS = "1234567890abcdefghijklmnopqrtvwxyz"; // without s and u, which skip and undo
const PAUSES = {
  wait: "Nothing for you just now. This page will look again by itself.",
  budget: "What is left of the budget cannot pay for another answer of yours. If it is raised, this page will go on.",
  allowance: "You have used up your allowance. Thank you.",
  done: "That was the last one. Thank you.",
};

let me, last, timer;
let keys = new Map(); // what each key does now; empty while a call is under way
const waiting = el("p", { id: "waiting", className: "note warning", role: "status", hidden: true }, "Waiting for the server…");

function button(key, text, action, className = "") {
  const onclick = () => keys.size && act(action);
  if (key) keys.set(key, action);
  return el("button", { onclick, className }, key && el("kbd", {}, key), text);
}

async function act(action) {
  const before = keys;
  keys = new Map();
  clearTimeout(timer);
  const slow = setTimeout(() => (waiting.hidden = false), 500);
  try {
    await action();
    fault(null);
  } catch (error) {
    // The item stays on the page, and answering it again is safe. After a conflict, the server says what is next.
    if (!keys.size) keys = before;
    if (error.status === 409 && action !== resume) await act(resume);
    fault(error);
  }
  clearTimeout(slow);
  waiting.hidden = true;
}

async function resume() {
  me = await call("api/me");
  return advance();
}

// Asking for an item starts its clock, so a sitting waits for the participant.
function advance() {
  if (!me.experiment) return next();
  const { practice, rounds, sittings } = me.experiment;
  const sitting = (me.answered - practice) / rounds + 1;
  if (!Number.isInteger(sitting) || sitting < 1 || sitting > sittings) return next();
  if (me.rests_until) return pause("rest", `This sitting is over. Come back after ${new Date(me.rests_until).toLocaleString()}.`);
  const start = el("div", { className: "row" }, button("Enter", `Start sitting ${sitting} of ${sittings}`, next));
  show(scores(), el("div", { id: "ready" }, note("neutral", "Your answers are timed. Start when you are ready.")), start);
}

async function next() {
  const turn = await call("api/next", {});
  if (turn.task) return ask(turn.task);
  return turn.state === "rest" ? resume() : pause(turn.state, PAUSES[turn.limit ?? turn.state]);
}

function pause(id, text) {
  show(scores(), el("div", { id }, note(id === "done" ? "good" : "neutral", text)), el("div", { className: "row" }, undo()));
  if (id !== "done") timer = setTimeout(look, 3000);
}

// A hidden tab takes no item, which would hold its cost for nobody.
async function look() {
  if (!document.hidden) await act(resume);
  if (document.hidden || !document.getElementById("fault").hidden) {
    clearTimeout(timer);
    timer = setTimeout(look, 3000);
  }
}

const undo = () => last && button("u", `Change your last answer (${last.label ?? "skipped"})`, () => ask(last.task, true), "quiet");

async function send(task, label, changing) {
  let receipt;
  try {
    // Always as a correction: an earlier choice may have been saved, though its reply was lost.
    receipt = await call("api/answers", { lease: task.lease, label, seconds: stopwatch.seconds(), correct: true });
    stopwatch.discard();
    me = me.experiment ? await call("api/me") : { ...me, answered: Math.max(me.answered, task.round) };
    last = me.experiment || receipt.revealed ? null : { task, label };
    await (receipt.revealed ? reveal(task, receipt) : advance());
  } catch (error) {
    last = null; // this item may be the last one answered, and it is still on the page
    if (error.status !== 409) ask(task, changing);
    throw error;
  }
}

function ask(task, changing = false) {
  const choices = me.classes.map((name, n) => button(KEYS[n], name, () => send(task, name, changing)));
  const skip = () => send(task, null, changing);
  const others = me.experiment ? [] : [button("s", "Skip: I cannot tell", skip, "quiet"), changing ? button("u", "Keep it", resume, "quiet") : undo()];
  const hint = changing ? note("warning", "You are changing your last answer.") : task.sitting === 0 && task.round === 1 &&
    note("neutral", "Learn to tell these creatures apart by neck, legs and tail. At first you can only guess.");
  draw(task, hint, choices, others);
  document.getElementById("item").dataset.round = task.round;
  if (!task.creature) scrollTo(0, 0);
  stopwatch.start(task.lease);
}

function reveal(task, { label, revealed }) {
  const right = label === revealed;
  const verdict = el("strong", { id: "verdict" }, right ? `Yes, ${revealed}.` : `This one is ${revealed}.`);
  keys.set(" ", advance);
  draw(task, null, [button("Enter", "Continue", advance)], el("span", { className: `note-inline ${right ? "good" : "bad"}` }, verdict));
}

function draw(task, hint, choices, others) {
  const field = ([name, text]) => el("div", { className: text.length > 30 ? "long" : "" }, el("dt", {}, name), el("dd", {}, lines(text)));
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
  document.body.append(waiting);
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
