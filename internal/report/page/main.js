import {el, fill, list, plain} from "./dom.js";
import {feedRow, toneOf} from "./feed.js";
import {plural} from "./format.js";
import {howFar, jobCard} from "./job.js";
import {follow} from "./link.js";

const $ = id => document.getElementById(id);
const empty = {jobs: [], feeds: [], trouble: []};
let board = empty, link;

const card = job => jobCard(!board.service || !job.receipt && board.jobs.length === 1);
const showRunning = list($("jobs"), job => job.run, card);
const showEnded = list($("ended-list"), job => job.run, card);
const showFeeds = list($("feed-list"), feed => feed.name, feedRow);

const urgency = tone => ({bad: 2, warn: 1})[tone] ?? 0;
const troubleFirst = (items, tone) => items.toSorted((a, b) => urgency(tone(b)) - urgency(tone(a)));

function render() {
  const {jobs, feeds, trouble, service} = board;
  const ended = jobs.filter(job => service && job.receipt), current = jobs.filter(job => !ended.includes(job));
  const filter = $("filter").value.trim().toLowerCase();
  const wanted = feeds.filter(feed => feed.name.toLowerCase().includes(filter));
  fill($("trouble"), trouble.map(text => el("p.notice.bad", text)));
  showRunning(troubleFirst(current, job => job.verdict.tone));
  showFeeds(troubleFirst(wanted, toneOf), board.now);
  showEnded(ended);
  $("feeds").classList.toggle("first", feeds.some(feed => feed.failures));
  $("feeds").hidden = feeds.length === 0;
  $("unmatched").hidden = wanted.length > 0;
  $("ended").hidden = ended.length === 0;
  $("idle").hidden = !service || jobs.length + feeds.length + trouble.length > 0;

  const news = service ? serviceNews() : jobs.map(jobNews);
  fill($("summary"), service && news.join(" · "));
  document.title = plain([link === "offline" && "offline", ...news, "Towline"].filter(Boolean).join(" · "));
}

const jobNews = job => `${job.verdict.tone === "busy" ? howFar(job) : job.verdict.text} · ${job.source}`;

// serviceNews sums up the feeds, the worst first.
function serviceNews() {
  const running = board.jobs.filter(job => !job.receipt);
  const some = (items, noun, state) => items.length > 0 && plural(items.length, noun) + state;
  return [
    board.trouble.length > 0 && "in trouble",
    some(board.feeds.filter(feed => toneOf(feed) === "bad"), "feed", " failing"),
    some(running.filter(job => job.verdict.tone === "bad"), "job", " stalled"),
    some(board.feeds.filter(feed => toneOf(feed) === "warn"), "feed", " to look at"),
    some(running.filter(job => job.verdict.tone === "warn"), "job", " paused"),
    some(running.filter(job => job.verdict.tone === "busy"), "job", " running"),
    plural(board.feeds.length, "feed"),
  ].filter(Boolean);
}

const completed = ({jobs, feeds, outage, faults, ...rest}) =>
  ({...rest, jobs: jobs ?? [], feeds: feeds ?? [], trouble: [outage, ...faults ?? []].filter(Boolean)});

function show(state, latest) {
  const locked = state === "locked" || state === "refused";
  link = locked ? "locked" : state;
  if (locked) board = empty;
  if (latest) board = completed(latest);
  const troubled = link === "live" && board.trouble.length > 0;
  $("link").className = "badge " + (troubled ? "bad" : {live: "good", ended: ""}[link] ?? "warn");
  fill($("link"), troubled ? "in trouble" : link);
  document.body.dataset.link = link;
  $("lost").hidden = link !== "offline";
  $("login").hidden = !locked;
  $("refused").hidden = state !== "refused";
  if (locked) $("token").focus();
  render();
}

const unlock = follow(show);
$("login").onsubmit = event => {
  event.preventDefault();
  unlock($("token").value.trim());
  $("token").value = "";
};
$("filter").oninput = render;
