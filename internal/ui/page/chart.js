import { el, number, svg } from "./dom.js";

const [width, height] = [600, 100];
const leastSpan = 60_000;

const rounded = (rate) => number(rate < 10 ? Math.round(rate * 10) / 10 : Math.round(rate));

// ceiling is the round number at the top of the axis.
function ceiling(peak) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= peak);
}

export function drawChart(samples) {
  const peak = Math.max(0, ...samples.map((s) => s.rate));
  if (peak === 0) return el("p.empty", {}, "Nothing is moving. Items a second are drawn here during a run.");
  const last = samples.at(-1);
  const age = (sample) => Date.parse(last.at) - Date.parse(sample.at);
  const [span, top] = [Math.ceil(Math.max(age(samples[0]), 1) / leastSpan) * leastSpan, ceiling(peak)];
  const x = (sample) => (width * (1 - age(sample) / span)).toFixed(1);
  const points = samples.map((s) => `${x(s)},${(height * (1 - s.rate / top)).toFixed(1)}`).join(" ");
  const labels = (kind, ...texts) => el(`div.${kind}`, { "aria-hidden": true }, texts.map((text) => el("span", {}, text)));
  return [
    el("p.line", {}, el("strong.figure", {}, rounded(last.rate)), el("span.quiet", {}, `items a second · peak ${rounded(peak)}`)),
    el("div.chart", {},
      labels("y", number(top), number(top / 2), "0"),
      svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": "Items a second over time" },
        [0, height / 2, height].map((y) => svg("line", { x1: 0, x2: width, y1: y, y2: y })),
        svg("polygon", { points: `${x(samples[0])},${height} ${points} ${width},${height}` }),
        svg("polyline", { points })),
      labels("x", `${span / 60_000} min ago`, "now")),
  ];
}
