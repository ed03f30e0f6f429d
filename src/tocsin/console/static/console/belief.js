// A chart of belief on a scale of log-odds. Plotly needs inline styles, which these pages forbid.
import { shape } from "./dom.js";

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [230, 76, 12, 20, 24];

export function belief(logOdds) {
  if (logOdds == null) return "-";
  const small = 1 / (1 + Math.exp(Math.abs(logOdds)));
  if (small < 5e-7) return logOdds < 0 ? "< 0.000001" : "> 0.999999";
  return (logOdds < 0 ? small : 1 - small).toFixed(Math.max(3, Math.ceil(-Math.log10(small) - 0.02)));
}

// Each point has `place` and `belief`, and may have `threshold`, `action`, `was` and `intrusion`.
// With `shares`, the scale is linear, from 0 to the next tenth above the largest.
// With `stems`, the points are not joined, since nothing is known between them.
export function beliefChart(points, { ends, labels, cursor, onpick, shares, stems }) {
  const WIDTH = document.querySelector("main").clientWidth - 30; // so that text keeps its size on a phone
  if (shares) points = points.map((point) => ({ ...point, belief: 1 / (1 + Math.exp(-point.belief)) }));
  const thresholds = points.map((point) => point.threshold).filter((value) => value != null);
  const beliefs = points.map((point) => point.belief);
  const [least, most] = thresholds.length ? [Math.min(...thresholds), Math.max(...thresholds)] : [0, 0];
  const low = shares ? 0 : Math.min(least - 2, Math.max(least - 22, Math.min(...beliefs.filter((value) => value > -39))));
  const high = shares ? Math.ceil(10 * Math.max(...beliefs)) / 10 : Math.max(most + 1, Math.min(most + 8, Math.max(...beliefs)));
  const span = Math.max(1e-9, ends[1] - ends[0]);
  const x = (place) => LEFT + ((place - ends[0]) / span) * (WIDTH - LEFT - RIGHT);
  const y = (value) => TOP + (1 - (Math.min(high, Math.max(low, value)) - low) / (high - low)) * (HEIGHT - TOP - BOTTOM);
  const line = (key) => shape("polyline", { class: key, points: points.filter((p) => p[key] != null).map((p) => `${x(p.place)},${y(p[key])}`).join(" ") });
  const width = (WIDTH - LEFT - RIGHT) / points.length + 1;
  const ticks = shares ? [0, high / 2, high] : [-13.82, -9.21, -4.6, -2.2, 0, 2.2, 4.6, 9.21, 13.82].filter((tick) => low <= tick && tick <= high && (high - low < 16 || Math.abs(tick) !== 2.2));
  const svg = shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "belief-chart", role: "img", "aria-label": "Belief and threshold" },
    shape("g", { class: "intrusion" }, ...points.filter((p) => p.intrusion).map((p) => shape("rect", { x: x(p.place) - width / 2, width, y: TOP, height: HEIGHT - TOP - BOTTOM }))),
    ...ticks.flatMap((tick) => [
      shape("line", { class: "grid", x1: LEFT, x2: WIDTH - RIGHT, y1: y(tick), y2: y(tick) }),
      shape("text", { x: LEFT - 8, y: y(tick) + 4, "text-anchor": "end" }, shares ? `${Math.round(100 * tick)}%` : belief(tick).replace(/(\.\d+?)0+$/, "$1")),
    ]),
    line("threshold"),
    stems ? shape("path", { class: "stems", d: points.map((p) => `M${x(p.place)},${y(low)}V${y(p.belief) - 1}`).join("") }) : line("belief"),
    ...points.filter((p) => p.action || p.was).map((p) => shape("circle", { class: p.action ? "acted" : "dropped", cx: x(p.place), cy: 9, r: 4 })),
    shape("text", { x: LEFT, y: HEIGHT - 5 }, WIDTH < 400 ? labels[0].slice(-14) : labels[0]),
    shape("text", { x: WIDTH - RIGHT, y: HEIGHT - 5, "text-anchor": "end" }, WIDTH < 400 ? labels[1].slice(-14) : labels[1]),
  );
  if (cursor != null) svg.append(shape("line", { class: "cursor", x1: x(cursor), x2: x(cursor), y1: 0, y2: HEIGHT - BOTTOM }));
  if (onpick) {
    svg.onclick = (event) => {
      const box = svg.getBoundingClientRect();
      const distance = (point) => Math.abs(x(point.place) - ((event.clientX - box.left) / box.width) * WIDTH);
      onpick(points.reduce((best, point) => (distance(point) < distance(best) ? point : best)).place);
    };
  }
  return svg;
}
