// A lead's page: progress, spending, skills, disagreements and exports.
import { call, el, fault, figures, number, percent, request, show, table } from "../common.js";
import { lines } from "./text.js";

const guarded = (action) => () => action().then(() => fault(null), fault);

function skillCell({ accuracy, low, high }) {
  const [range, mark] = [el("i"), el("b")];
  Object.assign(range.style, { left: percent(low), width: percent(high - low) });
  mark.style.left = percent(accuracy);
  const interval = el("span", { className: "soft" }, ` (${Math.round(low * 100)} to ${percent(high)})`);
  return el("div", { className: "skill" }, percent(accuracy), interval, el("div", { className: "track" }, range, mark));
}

async function download(name) {
  const href = URL.createObjectURL(await (await request(`api/exports/${name}`)).blob());
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function analysts(me, view) {
  if (!view.analysts.length) return el("p", {}, "Nobody yet. Add analysts with: tocsin triage add PROJECT NAME");
  const name = ["analyst", "word", (a) => a.name + (a.active ? "" : " (no token)")];
  const work = [
    name,
    ...(me.experiment ? [["team", "number", (a) => a.team]] : []),
    ...["cost", "answered", "declined", "spent"].map((key) => [key, "number", (a) => number(a[key])]),
    ["worth per cost", "number", (a) => percent(a.worth)],
  ];
  const skills = me.classes.map((label, n) => [label, "word", (a) => skillCell(a.skills[n])]);
  return [
    table(work, view.analysts, "Worth per cost: what this analyst's next answer is expected to give, against the best in the team."),
    el("h2", {}, "Skills"),
    table([name, ...skills], view.analysts, "Estimated accuracy on each class, with its 95% interval. Only answers that something can check narrow it."),
  ];
}

const settle = (me, item, label) => guarded(() => call("api/gold", { item, label }).then(() => draw(me)));

function sample({ fields }) {
  const all = fields.map(([name, text]) => [fields.length > 1 && el("div", { className: "soft" }, name), lines(text)]);
  const texts = fields.map(([name, text]) => (fields.length > 3 ? `${name}: ${text}` : text)).join(" · ");
  return texts.length > 200 || fields.length > 3 ? el("details", {}, el("summary", {}, lines(`${texts.slice(0, 120)}…`)), all) : all;
}

function rulings(me, view) {
  const columns = [
    ["item", "number item", (r) => r.item],
    ["sample", "prose", sample],
    ["settled as", "word", (r) => r.label],
    ["", "word", (r) => el("button", { onclick: settle(me, r.item, null) }, "Undo")],
  ];
  return table(columns, view.rulings, "The latest first. A settled item counts as gold; undoing a ruling opens it again.");
}

function disagreements(me, view) {
  if (!view.disputed) return el("p", {}, "None.");
  const columns = [
    ["item", "number item", (d) => d.item],
    ["sample", "prose", sample],
    ["answers", "word", (d) => d.answers.map(([who, label]) => el("div", {}, `${who}: ${label}`))],
    ["likeliest", "word likeliest", (d) => `${d.label} (${percent(d.confidence)})`],
    ["settle as", "", (d) => el("div", { className: "row" }, me.classes.map((label) => el("button", { onclick: settle(me, d.item, label) }, label)))],
  ];
  return table(columns, view.disagreements, `${number(view.disagreements.length)} of ${number(view.disputed)}, the least sure first. An item is here if its analysts disagree with each other, or with the machine.`);
}

function teams(view) {
  const columns = [
    ["team", "number", (t) => t.team],
    ["strategy", "word", (t) => t.strategy],
    ...["members", "answers", "spent"].map((key) => [key, "number", (t) => number(t[key])]),
    ["people's accuracy", "number", (t) => percent(t.human_accuracy)],
    ["classifier's test accuracy", "number", (t) => percent(t.test_accuracy)],
  ];
  return table(columns, view.teams, "Practice rounds are left out.");
}

async function draw(me) {
  const [view, files] = await Promise.all([call("api/overview"), call("api/exports")]);
  const bar = (value, max) => el("progress", { value, max });
  const weights = Object.entries(view.weights).map(([name, share]) => `${name} ${percent(share)}`);
  show(
    figures(
      ["Labelled", number(view.labelled), [`of ${number(view.items)} items, ${number(view.gold)} of them gold`, bar(view.labelled, view.items)]],
      ["Spent", number(view.spent), view.budget ? [`of ${number(view.budget)}`, bar(view.spent, view.budget)] : "with no budget"],
      ["Answers", number(view.answers), `from ${view.analysts.filter((a) => a.answered).length} of ${view.analysts.length} analysts`],
    ),
    el("div", { className: "row" },
      el("button", { onclick: guarded(() => draw(me)) }, "Refresh"),
      weights.length > 1 && el("span", { className: "soft" }, `Items are being chosen by ${weights.join(", ")}.`)),
    el("div", { className: "row exports" }, files.map((name) => el("button", { onclick: guarded(() => download(name)) }, `Download ${name}`))),
    me.experiment && [el("h2", {}, "Teams"), teams(view)],
    el("h2", {}, "Analysts"),
    analysts(me, view),
    !me.experiment && [el("h2", {}, "Disagreements"), el("div", { id: "disagreements" }, disagreements(me, view))],
    view.rulings.length > 0 && [el("h2", {}, "Rulings"), el("div", { id: "rulings" }, rulings(me, view))],
  );
}

export const lead = draw;
