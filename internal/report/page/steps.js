import {el, fill, list} from "./dom.js";

// stepList shows what a person may do about a run, in the terminal's words.
export function stepList() {
  const node = el("section.steps");
  // A step keeps its box while the count in its text rises.
  return {node, update: list(node, step => step.command ?? step.text, stepBox)};
}

function stepBox({command}) {
  const label = el("p");
  return {
    node: el("div", label, command && commandField(command)),
    update: ({text, sameShell}) => fill(label, text, sameShell && el("span.muted", " (in the shell where it ran)")),
  };
}

function commandField(command) {
  const code = el("code", command), copy = el("button", "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(code);
    if (!navigator.clipboard) return; // only HTTPS and localhost have one
    await navigator.clipboard.writeText(command);
    copy.textContent = "Copied";
  };
  copy.onblur = () => { copy.textContent = "Copy"; };
  return el("div.field", code, copy);
}
