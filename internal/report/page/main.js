import {list} from "./dom.js";
import {feedRow} from "./feed.js";
import {percent, plural} from "./format.js";
import {jobCard} from "./job.js";

const pollEvery = 1000; // ms; the server samples no faster
const pollWait = 10000; // ms
const openCards = 2; // with more jobs than this, new ones start folded

const $ = id => document.getElementById(id);
const showJobs = list($("jobs"), job => job.run, job => jobCard(board.jobs.length <= openCards && (job.state === "running" || !board.feeds)));
const showFeeds = list($("feed-list"), feed => feed.name, feedRow);
let board, timer;

function render() {
  const jobs = board.jobs ?? [], feeds = board.feeds ?? [];
  const running = jobs.filter(job => job.state === "running"), failing = feeds.filter(feed => feed.failures);
  const wanted = feeds.filter(feed => feed.name.toLowerCase().includes($("filter").value.toLowerCase()));
  showJobs(jobs);
  showFeeds(wanted.toSorted((a, b) => !a.failures - !b.failures), board.now);
  $("idle").hidden = jobs.length > 0;
  $("feeds").hidden = feeds.length === 0;
  $("summary").textContent = [
    failing.length && plural(failing.length, "feed") + " failing", plural(running.length, "job") + " running", feeds.length && plural(feeds.length, "feed"),
  ].filter(Boolean).join(" · ");
  document.title = running.length === 1 && running[0].fraction >= 0 ? `${percent(running[0].fraction)} ${running[0].source} · Towline` : "Towline";
}

function showLink(text, tone) {
  $("link").className = "badge " + tone;
  if ($("link").textContent !== text) $("link").textContent = text;
  $("lost").hidden = text !== "offline";
  $("login").hidden = text !== "locked";
}

// The token goes only in a header, and is kept only for as long as the tab.
function authorization() {
  const token = sessionStorage.getItem("token");
  // A header's value is bytes, one to a character.
  return token ? {Authorization: "Bearer " + String.fromCharCode(...new TextEncoder().encode(token))} : {};
}

async function poll() {
  const reply = await fetch("board.json", {headers: authorization(), signal: AbortSignal.timeout(pollWait)}).catch(() => null);
  if (reply?.status === 401) {
    $("refused").hidden = !sessionStorage.getItem("token");
    sessionStorage.removeItem("token");
    showLink("locked", "warn");
    $("token").focus();
    return;
  }
  const latest = reply?.ok && await reply.json().catch(() => null);
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(poll, pollEvery);
  if (!latest) return showLink("offline", "warn");
  board = latest;
  showLink("live", "good");
  render();
}

$("login").onsubmit = event => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.trim());
  $("token").value = "";
  poll();
};
$("filter").oninput = render;
document.onvisibilitychange = () => document.hidden || poll();
poll();
