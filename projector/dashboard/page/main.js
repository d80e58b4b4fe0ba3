// Keeps the page in step with the server, the slider and the filters.
import { drawChart } from "./chart.js";
import { byId, clock, count, day, el, money } from "./dom.js";
import { showJob } from "./job.js";
import { showCounts, showFleet, showQueue } from "./tables.js";

const charts = {
  waiting: { title: "Waiting", color: "waiting", format: count, valueAt: (sample) => sample.waiting },
  running: { title: "Running", color: "running", format: count, valueAt: (sample) => sample.running },
  spent: { title: "Spent", color: "spent", format: money, valueAt: (sample, ms) => sample.spent + (sample.rate * (ms - sample.at)) / 3600000 },
};

// at is the moment shown, or null for the present. now is the server's time, or 0 for a log that has ended.
const page = { at: null, now: 0, state: "", samples: [], view: null };
const slider = byId("slider");
const openJob = () => Number(new URLSearchParams(location.hash.slice(1)).get("job")) || 0;

async function ask(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  const response = await fetch(`/dashboard/data/${path}?${new URLSearchParams(given)}`);
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

// Returns a function that runs work, and runs it once more afterwards if it was called meanwhile.
function latest(work) {
  let running = false, again = false;
  return async () => {
    again = true;
    if (running) return;
    for (running = true; again;) {
      again = false;
      try {
        await work();
        byId("trouble").hidden = true;
      } catch (error) {
        byId("trouble").textContent = error.status ? error.message : "The server does not answer. This page keeps trying.";
        byId("trouble").hidden = false;
      }
    }
    running = false;
  };
}

function timeSpan() {
  const to = Math.max(page.now, page.samples.at(-1)?.at ?? 0), first = page.samples[0]?.at ?? to;
  const length = Number(byId("span").value);
  return [length ? Math.max(first, to - length) : first, to];
}

function drawHistory() {
  const [from, to] = timeSpan(), counts = page.view?.counts;
  const exact = counts && { waiting: counts.queued + counts.locked, running: counts.running };
  for (const [name, chart] of Object.entries(charts)) drawChart(byId(`chart-${name}`), chart, page.samples, [from, to], page.at, exact?.[name]);
  byId("chart-spent").hidden = !page.samples.some((sample) => sample.spent || sample.rate);
  const label = (ms) => (to - from > 86400000 ? `${day(ms)} ${clock(ms).slice(0, 5)}` : clock(ms));
  byId("ticks").replaceChildren(...(to ? [0, 1, 2, 3, 4] : []).map((n) => el("span", "", label(from + ((to - from) * n) / 4))));
  slider.value = page.at == null ? slider.max : (slider.max * (page.at - from)) / Math.max(to - from, 1);
  byId("live").ariaPressed = page.at == null;
  byId("live").textContent = page.now ? "Live" : "End of log";
  const shown = page.at ?? to;
  byId("moment").textContent = shown ? `${day(shown)} ${clock(shown)} · event ${count(page.view?.seq ?? 0)}` : "";
}

function showView(view) {
  page.view = view;
  showCounts(view.counts, page.state, (state) => { page.state = state; loadView(); });
  showQueue(view, openJob());
  showFleet(view);
  drawHistory();
}

const loadView = latest(async () => {
  const at = page.at;
  const view = await ask("view", { at, state: page.state, tag: byId("tag").value });
  page.now = view.now ?? 0;
  if (at === page.at) showView(view);
  document.body.dataset.shown = at ?? "now";
  await loadJob(at);
});

async function loadJob(at) {
  if (!openJob()) return showJob();
  try {
    const job = await ask(`jobs/${openJob()}`, { at });
    showJob(job, job.attempts ? await ask(`jobs/${job.id}/output/${job.attempts}`) : null);
  } catch (error) {
    if (error.status !== 404 && error.status !== 400) throw error;
    showJob(error.message);
  }
}

// While the slider moves, the nearest sample's view stands in for the exact one.
const loadNear = latest(async () => {
  const at = page.at, view = await ask("view", { at, near: 1 });
  if (view && page.at != null && document.body.dataset.shown !== String(page.at)) showView(view);
});

const loadSeries = latest(async () => {
  const { samples, read, length } = await ask("series");
  page.samples = samples;
  byId("loading").textContent = read < length ? `reading the log: ${Math.floor((100 * read) / length)}%` : "";
  drawHistory();
});

let settling;
function travel(share) {
  const [from, to] = timeSpan();
  page.at = share >= 1 ? null : Math.round(from + Math.max(0, share) * (to - from));
  drawHistory();
  if (page.at != null && !page.state && !byId("tag").value) loadNear();
  clearTimeout(settling);
  settling = setTimeout(loadView, 120);
}

slider.oninput = () => travel(slider.value / slider.max);
byId("live").onclick = () => travel(1);
byId("span").onchange = drawHistory;
byId("tag").oninput = loadView;
byId("find").onchange = ({ target }) => { location.hash = target.value.trim() && `job=${encodeURIComponent(target.value.trim())}`; };
for (const figure of document.querySelectorAll("figure")) {
  figure.onpointerdown = ({ clientX }) => {
    const box = figure.getBoundingClientRect();
    if (clientX >= box.left) travel((clientX - box.left) / box.width);
  };
}
window.onhashchange = loadView;

history.replaceState(null, "", location.pathname + location.hash); // the token is now in a cookie
function poll() {
  if (document.hidden) return;
  loadSeries();
  if (page.at == null) loadView();
}
poll();
setInterval(poll, 1000);
