import {rateChart} from "./chart.js";
import {badge, chevron, el, fill, keepFlags, set, sized} from "./dom.js";
import {brief, count, percent, span} from "./format.js";
import {limitNotice, timeSpent} from "./limit.js";
import {members} from "./members.js";
import {planPhases} from "./plan.js";
import {stepList} from "./steps.js";

// jobCard shows one run, trouble first. Its heading folds the rest away.
export function jobCard(open) {
  const head = el("div.head"), meter = el("div");
  const progress = set(el("div.progress", meter), {role: "progressbar", ariaLabel: "Progress"});
  const alert = el("section.alert"), phases = el("section.phases");
  const figures = el("dl.figures"), notes = el("ul.notes");
  const chart = rateChart(), limit = el("section.limit"), speed = el("div.pair.wide", chart.node, limit);
  const workers = el("section.workers"), writers = el("section.writers"), crew = el("div.pair", workers, writers);
  const rejects = el("section.rejects"), steps = stepList();
  const node = set(el("details.card.job",
    el("summary", head, progress), alert, phases, figures, notes, steps.node, speed, rejects, crew), {open});

  function update(job) {
    const known = job.fraction >= 0, {receipt} = job;
    const flowing = job.verdict.tone === "busy", held = !receipt && !flowing;
    node.dataset.tone = job.verdict.tone;
    fill(head, title(job), el("span.percent", howFar(job), chevron()));
    progress.classList.toggle("unknown", !known && !receipt);
    progress.ariaValueNow = known ? Math.floor(100 * job.fraction) : null;
    sized(meter, known ? job.fraction : 1);

    const error = receipt?.error && el("p.notice." + job.verdict.tone, keepFlags(receipt.error));
    fill(alert, error, held && limitNotice(job));
    fill(phases, planPhases(job));
    fill(figures, figuresOf(job));
    fill(notes, receipt?.notes?.map(note => el("li", note)));
    speed.hidden = !!receipt && !(job.history?.length > 1);
    chart.update(job.history ?? [], job.unit);
    fill(limit, flowing && [el("h3", "What limits it now"), limitNotice(job)], timeSpent(job));
    crew.hidden = !!receipt && !job.workers?.length;
    fill(workers, members("worker", job.workers ?? []));
    fill(writers, members("writer", job.writers ?? []));
    fill(rejects, rejectsOf(job));
    steps.update(job.steps ?? []);
  }
  return {node, update, close: chart.close};
}

function title({name, source, target, verdict}) {
  const route = [el("bdi", source), target && [el("span.muted", " → "), el("bdi", target)]];
  return el("div.title", el("h2", name && [el("bdi", name), ": "], route), badge(verdict));
}

// howFar words a run's progress. While a plan is made, that is the progress of one phase.
export function howFar({fraction, counts, planned = 0, unit, phase, receipt}) {
  const doing = !receipt && {read: "reading ", compare: "comparing "}[phase] || "";
  return doing + (fraction >= 0 ? percent(fraction) : `${brief(counts.read + planned)} ${unit}`);
}

function figuresOf({figures, rate, left, seconds, receipt}) {
  const figure = (name, value, tone = "") => el("div", el("dt", name), el("dd." + tone, value));
  return [
    figures.map(f => figure(f.name, count(f.count), f.tone)),
    !receipt && [figure("rate", brief(rate) + "/s"), figure("time left", left ? span(left) : "–")],
    seconds > 0 && figure(receipt ? "took" : "elapsed", span(seconds)),
  ];
}

function rejectsOf({rejects, storedRejects}) {
  const item = ({source, line, reason, text}) =>
    el("li", el("bdi.place", `${source}:${line}`), el("div", el("p", reason), text && el("code", text)));
  return rejects && [
    el("div.head", el("h3", "Latest rejects"), el("span.muted", `${count(storedRejects)} in all`)),
    el("ul", rejects.map(item)),
  ];
}
