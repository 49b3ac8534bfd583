import {rateChart} from "./chart.js";
import {badge, el, fill, set, sized, table} from "./dom.js";
import {brief, count, percent, plural, span} from "./format.js";

// The bottlenecks that share a colour in the bar of where the time went.
const blame = {
  "source": "source", "survey": "source", "planning": "source",
  "workers": "workers", "no workers": "workers", "slow item": "workers",
  "database": "database", "comparing": "database", "no writer": "database", "replica": "replica",
};

// jobCard shows one run. Its heading folds the rest away.
export function jobCard(open) {
  const chart = rateChart();
  const head = el("div.head"), meter = el("div");
  const progress = set(el("div.progress", meter), {role: "progressbar", ariaLabel: "Committed"});
  const error = el("div"), figures = el("dl.figures"), limit = el("section.limit");
  const chartTitle = el("h3"), workers = el("section.workers"), writers = el("section.writers");
  const rejects = el("section.rejects"), attach = attachBox();
  const node = set(el("details.card.job",
    el("summary", head, progress), error, figures,
    el("div.pair.wide", el("section", el("div.head", chartTitle, chart.reading), chart.node), limit),
    el("div.pair", workers, writers), rejects, attach.node), {open});

  function update(job) {
    const known = job.fraction >= 0, running = job.state === "running";
    node.dataset.state = job.state;
    fill(head,
      el("div.title",
        el("h2", el("bdi", job.source), job.target && [el("span.muted", " → "), el("bdi", job.target)]),
        badge(job.state), job.limit.stall && badge(job.limit.cause, "bad")),
      el("span.percent", known ? percent(job.fraction) : `${brief(job.counts.read)} ${job.unit}`));
    progress.classList.toggle("unknown", !known && running);
    progress.ariaValueNow = known ? Math.floor(100 * job.fraction) : null;
    sized(meter, known ? job.fraction : 1);
    fill(error, job.error && el("p.notice.bad", job.error));
    fill(figures, figuresOf(job));
    fill(chartTitle, `${job.unit} a second`);
    chart.update(job.history ?? []);
    fill(limit, limitOf(job));
    fill(workers, members("Workers", "worker", job.workers ?? []));
    fill(writers, members("Writers", "writer", job.writers ?? []));
    fill(rejects, rejectsOf(job));
    attach.update(running && job.attach);
  }
  return {node, update, close: chart.close};
}

function figuresOf({counts, unit, rate, left, seconds, state}) {
  const figure = (name, value, tone = "") => el("div", el("dt", name), el("dd." + tone, value));
  const ifAny = name => counts[name] > 0 && figure(name, count(counts[name]));
  return [
    figure(`${unit} read`, count(counts.read)), ifAny("resumed"), ifAny("filtered"),
    figure("rows written", count(counts.written)), ifAny("unchanged"), ifAny("unmatched"), ifAny("deleted"),
    figure("rejected", count(counts.rejected), counts.rejected ? "warn" : ""),
    state === "running" && [figure("rate", brief(rate) + "/s"), figure("time left", left ? span(left) : "–")],
    seconds > 0 && figure("elapsed", span(seconds)),
  ];
}

const withFlags = text => text.split(/(--[a-z-]+)/).map((part, i) => i % 2 ? el("code.flag", part) : part);

function limitOf({limit, detail, spent}) {
  const shares = new Map();
  let total = 0;
  for (const [bottleneck, seconds] of Object.entries(spent ?? {})) {
    const name = blame[bottleneck] ?? bottleneck;
    shares.set(name, (shares.get(name) ?? 0) + seconds);
    total += seconds;
  }
  const parts = [...shares].sort((a, b) => b[1] - a[1]);
  return [
    limit.cause && [
      el("h3", "What limits it now"),
      el("div.notice." + (limit.stall ? "bad" : "busy"), el("strong", limit.cause), detail && el("p.detail", detail), el("p", withFlags(limit.advice))),
    ],
    total > 0 && [
      el("h3", "Where the time went"),
      el("div.spent", parts.map(([name, seconds]) => sized(el("span.on-" + (blame[name] ?? "other")), seconds / total))),
      el("ul.legend", parts.map(([name, seconds]) => el("li", el("i.on-" + (blame[name] ?? "other")), `${name} ${Math.round(100 * seconds / total)}%`))),
    ],
  ];
}

function members(title, noun, all) {
  const total = all.reduce((sum, m) => sum + m.records, 0) || 1;
  const slots = all.reduce((sum, m) => sum + (m.gone ? 0 : m.slots), 0);
  const order = (a, b) => !!a.gone - !!b.gone || !!b.straggler - !!a.straggler || a.name.localeCompare(b.name, "en", {numeric: true});
  const row = m => [
    [el("bdi." + (m.gone ? "muted" : ""), m.name), m.gone ? badge("gone") : m.straggler && badge("straggler", "warn")],
    count(m.slots), brief(m.records),
    el("div.share", el("div.progress", sized(el("div." + (m.gone ? "gone" : m.straggler ? "slow" : "")), m.records / total)), el("span", Math.round(100 * m.records / total) + "%")),
  ];
  return [
    el("div.head", el("h3", title), el("span.muted", plural(slots, noun))),
    all.length ? table(["Process.name", "Slots.num", "Records.num", "Share.bar"], all.toSorted(order).map(row)) : el("p.muted", "None has joined."),
  ];
}

function rejectsOf({rejects, counts, job}) {
  return (counts.rejected > 0 || rejects) && [
    el("div.head", el("h3", "Latest rejects"), el("span.muted", `${count(counts.rejected)} in all: `, el("code", "streamer rejects " + job))),
    el("ul", rejects?.map(r => el("li", el("bdi.place", `${r.source}:${r.line}`), el("div", el("p", r.reason), r.text && el("code", r.text))))),
  ];
}

function attachBox() {
  const command = el("code"), copy = el("button", "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(command);
    if (!navigator.clipboard) return; // only HTTPS and localhost have one
    await navigator.clipboard.writeText(command.textContent);
    copy.textContent = "Copied";
  };
  copy.onblur = () => { copy.textContent = "Copy"; };
  const node = el("section.attach", el("h3", "Attach a worker"), el("div.field", command, copy));
  return {node, update(text) {
    node.hidden = !text;
    fill(command, text);
  }};
}
