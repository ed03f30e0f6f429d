// A stick creature. Each of three traits, from 0 to 1, moves one part and nothing else.
import { el } from "../common.js";

const SVG = "http://www.w3.org/2000/svg";

export function creature([neck, legs, tail]) {
  const back = 150 - 12 - 58 * legs;
  const [headX, headY] = [122 + 14 * neck, back - 8 - 52 * neck];
  const angle = -1.1 + 2.6 * tail;
  const lines = [
    `M62 ${back} H118 L${headX} ${headY}`,
    `M54 150 L66 ${back} L76 150 M104 150 L114 ${back} L124 150`,
    `M62 ${back} l${-36 * Math.cos(angle)} ${-36 * Math.sin(angle)}`,
    `M${headX} ${headY} a9 9 0 1 1 0.1 0 M${headX + 4} ${headY - 11} h0.1`,
  ];
  const svg = document.createElementNS(SVG, "svg");
  const path = svg.appendChild(document.createElementNS(SVG, "path"));
  path.setAttribute("d", lines.join(" "));
  const attributes = { viewBox: "10 -6 160 180", class: "creature", role: "img", "aria-label": "A stick creature" };
  for (const [name, value] of Object.entries(attributes)) svg.setAttribute(name, value);
  return svg;
}

export function gallery(me) {
  const shelf = (name) => {
    const seen = me.gallery[name].map(creature);
    return [el("h3", {}, name), el("div", { className: "shelf" }, seen.length ? seen : el("p", { className: "soft" }, "Not seen yet"))];
  };
  return el("div", { className: "card", id: "gallery" }, el("p", { className: "soft" }, "Creatures that you have seen"), me.classes.map(shelf));
}
