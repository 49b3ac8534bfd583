import {el, set} from "./dom.js";
import {count} from "./format.js";

const phases = ["read", "compare", "write", "finish"];

// planPhases shows how far a job that is checked before it writes has come, and what its plan found.
export function planPhases({phase, plan, planned, unit, state}) {
  if (!phase || state === "done") return null;
  const at = phases.indexOf(phase);
  const item = (name, i) => set(el("li." + (i < at ? "passed" : ""), name), {ariaCurrent: i === at ? "step" : null});
  const news = plan ? found(plan) : planned > 0 && `${count(planned)} ${unit} so far`;
  return [el("ol", phases.map(item)), el("p.muted", news)];
}

function found({write, unchanged, rejected, missing}) {
  return "The plan: " + [
    `${count(write)} to write`,
    unchanged && `${count(unchanged)} unchanged`,
    rejected && `${count(rejected)} rejected`,
    missing && `${count(missing)} missing from the source`,
  ].filter(Boolean).join(", ");
}
