// Shows the counts, the queue and the fleet of one view.
import { byId, count, el, gauge, money, show, words } from "./dom.js";

function cell(className, text) {
  const td = el("td", className, text);
  td.title = text;
  return td;
}

export function showCounts(counts, chosen, choose) {
  show(byId("counts"), [counts, chosen], () => Object.entries(counts).map(([state, n]) => {
    const button = el("button", "", el("b", state, count(n)), state);
    button.id = `count-${state}`;
    button.ariaPressed = state === chosen;
    button.onclick = () => choose(state === chosen ? "" : state);
    return button;
  }));
}

export function showQueue(view, open) {
  const reasons = Object.entries(view.waiting).sort(([, a], [, b]) => b - a);
  show(byId("reasons"), reasons, () => reasons.map(([reason, n]) => el("span", "", `${count(n)} ${words(reason)}`)));
  show(byId("jobs"), [view.jobs, open], () => view.jobs.map((job) => {
    const link = el("a", "", job.id);
    link.href = `#job=${job.id}`;
    const row = el("tr", job.id === open ? "open" : "",
      el("td", "number", link), cell("name", job.name || job.command || "(script)"), el("td", job.state, job.state),
      el("td", "number", job.position && count(job.position)), el("td", "number", job.priority), el("td", "number", job.cpus),
      cell("status", job.status));
    row.onclick = () => { location.hash = link.hash; };
    return row;
  }));
  byId("jobs-note").textContent = view.more ? `The first ${view.jobs.length} are shown. Pick a state or a tag, or open a job by its ID.`
    : view.jobs.length ? "" : "No jobs.";
}

export function showFleet({ instances, fleet }) {
  show(byId("instances"), instances, () => instances.map((i) => el("tr", "",
    cell("name", i.id), cell("name", i.host ? "joined host" : i.instance_type + (i.spot ? " (spot)" : "")),
    el("td", i.state, i.mode === "run" || i.state === "stopping" ? i.state : i.mode),
    el("td", "", gauge("running", i.used.cpus / i.cpus), `${i.used.cpus}/${i.cpus}`),
    el("td", "number", i.jobs), el("td", "number", i.price && money(i.price)))));
  byId("instances-note").textContent = fleet > instances.length ? `The oldest ${instances.length} of ${count(fleet)} are shown.`
    : fleet ? "" : "No instances.";
}
