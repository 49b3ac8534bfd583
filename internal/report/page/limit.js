import {el, sized} from "./dom.js";

// The bottlenecks that share a name and a colour in the bar of where the time went.
const blame = {
  "source": "source",
  "survey": "checks", "planning": "checks", "comparing": "checks",
  "workers": "workers", "no workers": "workers", "slow item": "workers", "retries": "workers", "outage": "workers",
  "database": "database", "no writer": "database", "replica": "replica", "pausing": "paused",
};

const withFlags = text =>
  text.split(/(--[a-z-]+|`[^`]+`)/).map((part, i) => i % 2 ? el("code.flag", part.replaceAll("`", "")) : part);

// limitNotice says what holds a run back now, and what would help.
export function limitNotice({limit, detail, verdict}) {
  return el("div.notice." + verdict.tone,
    el("strong", limit.cause), detail && el("p.detail", detail), el("p", withFlags(limit.advice)));
}

export function timeSpent({spent}) {
  const shares = new Map();
  let total = 0;
  for (const [bottleneck, seconds] of Object.entries(spent ?? {})) {
    const name = blame[bottleneck] ?? bottleneck;
    shares.set(name, (shares.get(name) ?? 0) + seconds);
    total += seconds;
  }
  const parts = [...shares]
    .map(([name, seconds]) => ({name, share: seconds / total, colour: "on-" + name.replace(" ", "-")}))
    .sort((a, b) => b.share - a.share);
  return total > 0 && [
    el("h3", "Where the time went"),
    el("div.spent", parts.map(({colour, share}) => sized(el("span." + colour), share))),
    el("ul.legend", parts.map(({name, colour, share}) =>
      el("li", el("i." + colour), `${name} ${Math.round(100 * share)}%`))),
  ];
}
