// Redrawing in place, so that focus, scroll and selection survive; and the small things that every page draws.
import { el, number } from "../common.js";

const HANDLERS = ["onclick", "onchange", "oninput", "onsubmit"];
const identity = (node) => `${node.nodeName} ${node.key ?? ""}`;

// Make a node's children like these. Children are matched by tag and `key`, in order.
export function patch(parent, ...children) {
  const wanted = children.flat(Infinity).filter(Boolean);
  const spare = Map.groupBy(parent.childNodes, identity);
  const kept = wanted.map((node) => update(spare.get(identity(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  kept.forEach((node, k) => parent.childNodes[k] === node || parent.insertBefore(node, parent.childNodes[k] ?? null));
}

function update(old, node) {
  if (!old || old === node) return node;
  if (!node.attributes) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  const { value } = node;
  for (const { name } of [...old.attributes]) if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of HANDLERS) old[name] = node[name];
  patch(old, [...node.childNodes]);
  if (old.matches("input, select") && old !== document.activeElement) old.value = value;
  return old;
}

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...el("div", {}, children).childNodes);
  return node;
}

export const clock = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const badge = (tone, text) => el("span", { className: `badge ${tone}` }, text);
export const soft = (...text) => el("p", { className: "soft" }, text);
export const empty = (title, ...text) => el("div", { className: "card empty" }, el("h2", {}, title), text);
export const labelled = (text, ...inputs) => el("label", {}, text, " ", inputs);

export function duration(seconds) {
  const [size, unit] = [[86400, "days"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Number((seconds / size).toFixed(size > 60 ? 1 : 0))} ${unit}`;
}

// `options` are [value, text].
export function choice(properties, options, chosen) {
  const node = el("select", properties, options.map(([value, text = value]) => el("option", { value }, text)));
  node.value = chosen;
  return node;
}
