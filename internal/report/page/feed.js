import {badge, el, fill, set, table, tones} from "./dom.js";
import {count, from, moment, plural, span} from "./format.js";

// sparkRuns is how many runs fit in a feed's row.
const sparkRuns = 14;

// feedRow shows one feed, and opens to its history.
export function feedRow() {
  const summary = el("summary.feed-row"), body = el("div.runs");
  const node = el("details.feed", summary, body);
  let latest;
  const showRuns = () => node.open && fill(body, runs(latest.history ?? []));
  node.ontoggle = showRuns;
  return {node, update(feed, now) {
    latest = feed;
    const history = feed.history ?? [], [last] = history;
    fill(summary,
      el("div", el("strong", el("bdi", feed.name)), el("p.muted", feed.target)),
      el("div", lastRun(feed, last, now)),
      spark(history.slice(0, sparkRuns).reverse()),
      el("div.next", nextRun(feed, now), el("p.muted", feed.schedule)));
    showRuns();
  }};
}

function lastRun({holder, failures}, last, now) {
  if (holder) return [badge("running"), el("p.muted", "on " + holder)];
  if (!last) return el("span.muted", "not yet");
  const outcome = last.error || `${count(last.counts.written)} written, ${count(last.counts.rejected)} rejected`;
  return [
    badge(last.state), " ", from(now, last.started), failures > 1 && `, ${plural(failures, "failure")} in a row`,
    set(el("p.clipped." + (last.error ? "bad" : "muted"), outcome), {title: outcome}),
  ];
}

function nextRun({next}, now) {
  if (!next) return el("span.muted", "none");
  return set(el("span", new Date(next) <= new Date(now) ? "due now" : "next " + from(now, next)), {title: moment(next)});
}

// spark draws a bar for each run, as tall as it was long.
function spark(history) {
  const longest = Math.max(...history.map(run => run.seconds)) || 1;
  return el("div.spark", history.map(run => {
    const bar = set(el("i." + (tones[run.state] ?? "")), {title: `${moment(run.started)}: ${run.state}, ${span(run.seconds)}`});
    bar.style.height = (30 + 70 * run.seconds / longest).toFixed() + "%";
    return bar;
  }));
}

function runs(history) {
  if (!history.length) return el("p.muted", "This feed has not run yet.");
  return table(["Started", "State", "Took.num", "Read.num", "Written.num", "Unchanged.num", "Deleted.num", "Rejected.num", "Error.prose"],
    history.map(({started, state, seconds, counts, error}) => [
      moment(started), badge(state), span(seconds),
      ...[counts.read, counts.written, counts.unchanged, counts.deleted, counts.rejected].map(count), error,
    ]));
}
