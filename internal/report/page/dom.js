// Everything that the page shows is built here, from text nodes: no string is ever parsed as HTML.

// el makes an element from "tag.class.class". Children that are null, false or "" are left out.
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  node.append(...present(children));
  return node;
}

export const set = Object.assign;

// plain replaces the marks that would reorder the text around them, as the terminal's output does.
export const plain = text => text.replace(/\p{Bidi_Control}/gu, "\ufffd");

const present = children => children.flat(Infinity)
  .filter(child => child || child === 0)
  .map(child => typeof child === "string" ? plain(child) : child);

// fill replaces a node's children only if they would differ, so that selected text stays selected.
export function fill(node, ...children) {
  const fresh = node.cloneNode(false);
  fresh.append(...present(children));
  if (!fresh.isEqualNode(node)) node.replaceChildren(...fresh.childNodes);
}

// list keeps one long-lived part in parent for each item. make returns {node, update, close?}.
export function list(parent, key, make) {
  let parts = new Map();
  return (items, ...more) => {
    const focused = document.activeElement;
    const next = new Map(items.map(item => [key(item), parts.get(key(item)) ?? make(item)]));
    for (const [id, part] of parts) {
      if (next.has(id)) continue;
      part.node.remove();
      part.close?.();
    }
    parts = next;
    items.forEach((item, i) => {
      const part = parts.get(key(item));
      if (parent.children[i] !== part.node) parent.insertBefore(part.node, parent.children[i] ?? null);
      part.update(item, ...more);
    });
    if (focused !== document.activeElement) focused?.focus({preventScroll: true}); // moving a node blurs it
  };
}

// table takes headings such as "Records.num", whose suffix is the class of that column's cells.
export function table(headings, rows) {
  const columns = headings.map(heading => heading.split("."));
  return el("div.scroll", el("table",
    el("thead", el("tr", columns.map(([name, style = ""]) => el("th." + style, name)))),
    el("tbody", rows.map(cells => el("tr", cells.map((cell, i) => el("td." + (columns[i][1] ?? ""), cell)))))));
}

export function sized(node, share) {
  node.style.width = (100 * Math.min(1, Math.max(0, share))).toFixed(1) + "%";
  return node;
}

// keepFlags shows a message as it is, and breaks no line inside one of its flags.
export const keepFlags = text =>
  text.split(/(--[a-z][a-z-]{0,24})/).map((part, i) => i % 2 ? el("span.unbroken", part) : part);

export const badge = ({text, tone = ""}) => el("span.badge." + tone, text);

// chevron shows that its <summary> opens.
export const chevron = () => el("span.chevron");
