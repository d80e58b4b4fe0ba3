// Shows one job: why it waits or ended, its timeline and its output.
import { byId, clock, el, gauge, show, words } from "./dom.js";

const UNITS = { h: 3600, m: 60, s: 1, ms: 1e-3, "µs": 1e-6, ns: 1e-9 };

function seconds(duration) {
  return [...duration.matchAll(/([\d.]+)([a-zµ]+)/g)].reduce((sum, [, n, unit]) => sum + n * UNITS[unit], 0);
}

function span(total) {
  if (total < 1) return `${Math.round(total * 1000)}ms`;
  const whole = Math.round(total);
  if (whole < 60) return `${whole}s`;
  return whole < 3600 ? `${Math.floor(whole / 60)}m ${whole % 60}s` : `${Math.floor(whole / 3600)}h ${Math.floor(whole / 60) % 60}m`;
}

const table = (rows) => el("table", "", el("tbody", "", ...rows));
const row = (...cells) => el("tr", "", ...cells.map((content, i) => el("td", i ? "" : "dim", ...[content].flat())));

function story(job) {
  const close = el("button", "end", "Close");
  close.onclick = () => { location.hash = ""; };
  const facts = [
    ["Command", job.command], ["Item", job.item], ["Submitted by", job.by], ["Tags", job.tags?.join(", ")],
    ["Limit", job.limit && `${job.limit} is ${job.value ?? 0}`], ["Types tried", job.types], ["Message", job.message],
    ["Behind", job.behind && `job ${job.behind}`],
  ].filter(([, value]) => value);
  const waits = job.waited.map((wait) => [wait.reason, seconds(wait.for)]);
  const longest = Math.max(...waits.map(([, time]) => time));
  return [
    el("div", "bar", el("h2", "", `Job ${job.id} ${job.name}`), el("span", job.state, job.state), close),
    el("p", "", job.status), el("p", "dim", job.advice), table(facts.map((fact) => row(...fact))),
    waits.length && el("h3", "", "Time waited"),
    table(waits.map(([reason, time]) => row(words(reason), [gauge("waiting", time / longest), span(time)]))),
    el("h3", "", "Timeline"),
    table((job.timeline ?? []).map((step) => row(clock(step.at), step.summary.replace(/^job \d+ /, "")))),
  ];
}

function printed(output, attempt) {
  if (!output) return [];
  const streams = [["Output", output.stdout], ["Errors", output.stderr]].filter(([, text]) => text);
  return [
    ...streams.flatMap(([title, text]) => [el("h3", "", `${title} of attempt ${attempt}`), el("pre", "", text)]),
    output.cut && el("p", "dim", "Only the end is shown; muster logs has it all."),
    output.expired && el("p", "dim", "Some of the output has expired."),
  ];
}

const storyPart = el("div"), outputPart = el("div");
byId("job").append(storyPart, outputPart);

// showJob takes a job and its output, a message in place of the job, or nothing.
export function showJob(job, output) {
  byId("job").hidden = !job;
  if (!job) return;
  show(storyPart, job, () => (typeof job === "string" ? [el("p", "dim", job)] : story(job)));
  show(outputPart, output ?? null, () => printed(output, job.attempts));
  for (const pre of outputPart.querySelectorAll("pre:not([data-scrolled])")) {
    pre.scrollTop = pre.scrollHeight;
    pre.dataset.scrolled = "";
  }
}
