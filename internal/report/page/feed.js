import {badge, chevron, el, fill, keepFlags, set} from "./dom.js";
import {count, from, moment, plural, span} from "./format.js";

// sparkRuns is how many runs fit in a feed's row.
const sparkRuns = 14;

// toneOf says how much attention a feed needs: "bad", "warn" or less.
export const toneOf = feed => feed.failures || feed.overdue ? "bad" : lastEnded(feed)?.verdict.tone;

const lastEnded = ({history}) => history.find(run => run.state !== "running");

// feedRow shows one feed, and opens to its history.
export function feedRow() {
  const summary = el("summary.feed-row"), runs = el("ul.runs");
  const node = el("details.feed", summary, runs);
  let history = [];
  const showRuns = () => node.open && fill(runs, history.length ? history.map(run) : el("li.muted", "No run yet."));
  node.ontoggle = showRuns;
  return {node, update(feed, now) {
    history = feed.history;
    fill(summary,
      el("div.which", chevron(), el("div", el("strong", el("bdi", feed.name)), el("p.muted", feed.target))),
      el("div.last", lastRun(feed, now)),
      spark(history.slice(0, sparkRuns).reverse()),
      el("div.next", nextRun(feed, now), el("p.muted", feed.schedule)));
    showRuns();
  }};
}

function lastRun(feed, now) {
  const {holder, failures} = feed, last = lastEnded(feed);
  const running = holder && el("div", badge({text: "running", tone: "busy"}), " on ", holder);
  if (!last) return running || el("span.muted", "not yet");
  const when = [from(now, last.started), failures > 1 && `, ${plural(failures, "failure")} in a row`];
  return [running, badge(last.verdict), " ", when, last.error ? error(last) : counts(last)];
}

const error = run => el("p.error.bad", keepFlags(run.error));

const counts = run =>
  el("p.counts", run.figures.map(f => el("span." + (f.tone ?? ""), `${f.name} ${count(f.count)}`)));

function nextRun({next, paused, requested, overdue, holder}, now) {
  if (requested) return el("span", "requested");
  if (paused) return el("span.muted", "paused");
  if (overdue) return badge({text: "overdue", tone: "bad"});
  if (!next) return el("span.muted", holder ? "after this run" : "none");
  return set(el("span", new Date(next) <= new Date(now) ? "due now" : "next " + from(now, next)), {title: moment(next)});
}

// spark draws a bar for each run, as tall as it was long.
function spark(history) {
  const longest = Math.max(...history.map(run => run.seconds)) || 1;
  return el("div.spark", history.map(({started, verdict, seconds}) => {
    const bar = set(el("i." + verdict.tone), {title: `${moment(started)}: ${verdict.text}, ${span(seconds)}`});
    bar.style.height = (30 + 70 * seconds / longest).toFixed() + "%";
    return bar;
  }));
}

function run(r) {
  return el("li",
    el("div", moment(r.started), " ", badge(r.verdict), " ", el("span.muted", span(r.seconds))),
    el("div", r.state !== "running" && counts(r), r.error && error(r),
      (r.notes ?? []).map(note => el("p.muted", note))));
}
