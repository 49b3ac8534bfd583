import {badge, el, sized, table} from "./dom.js";
import {brief, count, plural} from "./format.js";

const troubleFirst = (a, b) =>
  !!a.gone - !!b.gone || !!b.straggler - !!a.straggler || a.name.localeCompare(b.name, "en", {numeric: true});

// members lists a run's worker processes, or its writer processes, each with its share of the records.
export function members(noun, all) {
  const total = all.reduce((sum, m) => sum + m.records, 0) || 1;
  const slots = all.reduce((sum, m) => sum + (m.gone ? 0 : m.slots), 0);
  const rows = all.toSorted(troubleFirst).map(m => [name(m), count(m.slots), brief(m.records), share(m, total)]);
  return [
    el("div.head", el("h3", noun + "s"), el("span.muted", plural(slots, noun))),
    rows.length
      ? table(["Process.name", "Slots.num", "Records.num", "Share.bar"], rows)
      : el("p.muted", "None has joined."),
  ];
}

function name({name, gone, straggler}) {
  if (gone) return [el("bdi.muted", name), badge({text: "gone"})];
  return [el("bdi", name), straggler && badge({text: "straggler", tone: "warn"})];
}

function share({records, gone, straggler}, total) {
  const bar = sized(el("div." + (gone ? "gone" : straggler ? "slow" : "")), records / total);
  return el("div.share", el("div.progress", bar), el("span", Math.round(100 * records / total) + "%"));
}
