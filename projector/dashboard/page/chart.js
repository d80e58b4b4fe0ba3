// Draws the history's series, and their axis, over the slider's span of time.
import { el } from "./dom.js";
import { clock, day } from "./words.js";

const WIDTH = 1000, HEIGHT = 100;

function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// A chart's valueAt(sample, ms) gives its value at a time at or after the sample, and note(peak, sample) the line under that.
export function drawChart(figure, { title, color, valueAt, format, note }, samples, [from, to], at, shown) {
  const points = [];
  samples.forEach((sample, i) => {
    const start = Math.max(sample.at, from), end = Math.min(samples[i + 1]?.at ?? to, to);
    if (start <= end) points.push([start, valueAt(sample, start)], [end, valueAt(sample, end)]);
  });
  const peak = Math.max(0, ...points.map(([, value]) => value));
  const x = (ms) => (WIDTH * (ms - from)) / Math.max(to - from, 1);
  const y = (value) => HEIGHT - (peak && (0.94 * HEIGHT * value) / peak);
  const line = points.map(([ms, value]) => `${x(ms).toFixed(1)},${y(value).toFixed(1)}`).join(" ");

  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", class: color, role: "img", "aria-label": title });
  if (points.length) {
    svg.append(shape("polygon", { class: "area", points: `${x(points[0][0])},${HEIGHT} ${line} ${WIDTH},${HEIGHT}` }), shape("polyline", { class: "edge", points: line }));
  }
  if (at != null) svg.append(shape("line", { class: "needle", x1: x(at), x2: x(at), y1: 0, y2: HEIGHT }));
  const current = samples.findLast((sample) => sample.at <= (at ?? to));
  const value = shown ?? (current ? valueAt(current, at ?? to) : 0);
  figure.replaceChildren(el("figcaption", "", title, el("b", color, format(value)), el("small", "", note(peak, current))), svg);
}

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const STEPS = [[SECOND, 1, 2, 5, 15, 30], [MINUTE, 1, 2, 5, 15, 30], [HOUR, 1, 2, 3, 6, 12]].flatMap(([unit, ...ns]) => ns.map((n) => n * unit));
const TICK_PIXELS = 80;

// Labels as many round local times as there is room for.
export function drawAxis(axis, [from, to]) {
  const least = ((to - from) * TICK_PIXELS) / Math.max(axis.clientWidth, TICK_PIXELS);
  const step = STEPS.find((one) => one >= least) ?? Math.ceil(least / DAY) * DAY;
  const zone = new Date(from).getTimezoneOffset() * MINUTE;
  const labels = [];
  for (let ms = Math.ceil((from - zone) / step) * step + zone; ms < to; ms += step) {
    const time = clock(ms), midnight = step >= DAY || time === "00:00:00";
    const label = el("span", "", midnight ? day(ms).replace(/ \d+$/, "") : step < MINUTE ? time : time.slice(0, 5));
    const share = (100 * (ms - from)) / (to - from);
    label.style.left = `${share}%`;
    if (share > 95) label.style.translate = "-100%";
    labels.push(label);
  }
  axis.replaceChildren(...labels);
}
