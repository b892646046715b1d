// Adds the table of objects, the filters and each owner's details. Data only ever becomes text nodes.

/** @typedef {Record<"name" | "scope" | "kind" | "system" | "hue" | "upgrade" | "drift", string> & {facts: [string, string][]}} Owner */
/** @typedef {[kind: string, namespace: string, name: string, cluster: number, owners: number[], source: string]} Row */
/** @typedef {{owners: Owner[], clusters: string[], objects: Row[]}} Data */

/** Objects are listed this many at a time. */
const PAGE = 100;
/** A search opens what is folded away, unless it matches more than this. */
const MOST_UNFOLDED = 300;

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(selector: string) => HTMLElement[]} */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/** @type {Data} */
const { owners, clusters, objects } = JSON.parse(byId("data").textContent);
const search = /** @type {HTMLInputElement} */ (byId("search"));
const drawer = /** @type {HTMLDialogElement} */ (byId("drawer"));
const ownerTexts = owners.map((owner) => `${owner.kind} ${owner.scope} ${owner.name}`.toLowerCase());
const rowTexts = objects.map(([kind, namespace, name, , held]) =>
  `${kind} ${namespace}/${name} ${held.map((index) => owners[index].name).join(" ")}`.toLowerCase());
const facets = [
  facet("kind", (row) => row[0]),
  facet("namespace", (row) => row[1]),
  facet("cluster", (row) => clusters[row[3]]),
];
/** The pressed entry of the legend, or else empty. */
let share = "";
let matching = objects;

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function el(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/**
 * Fills a menu with the values that one column has.
 * @param {string} id
 * @param {(row: Row) => string} valueOf
 */
function facet(id, valueOf) {
  const select = /** @type {HTMLSelectElement} */ (byId(id));
  const values = [...new Set(objects.map(valueOf))].filter(Boolean).sort();
  values.forEach((value) => select.add(new Option(value, value)));
  select.hidden = values.length < 2;
  select.addEventListener("change", filter);
  return { select, valueOf };
}

/** @type {(row: Row) => string} */
function shareOf([, , , , held]) {
  return held.length > 1 ? "Contested" : (owners[held[0]]?.system ?? "No owner");
}

/** @type {(index: number) => HTMLElement} */
function chip(index) {
  const button = el("button", `chip ${owners[index].hue}`, owners[index].name);
  button.dataset.owner = String(index);
  button.title = `${owners[index].kind}, ${owners[index].scope}`;
  return button;
}

function showMore() {
  const body = byId("rows");
  const shown = body.childElementCount;
  for (const [kind, namespace, name, cluster, held, source] of matching.slice(shown, shown + PAGE)) {
    const texts = [kind, namespace, el("b", "", name), ...(clusters.length > 1 ? [clusters[cluster]] : [])];
    const chips = held.length ? held.map(chip) : ["No owner"];
    const cells = [...texts.map((text) => el("td", "", text)), el("td", "", ...chips), el("td", "file", source)];
    body.append(el("tr", held.length > 1 ? "contested" : "", ...cells));
  }
  byId("more").hidden = shown + PAGE >= matching.length;
  byId("more").textContent = `Show more (${matching.length - body.childElementCount} left)`;
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  /** @type {(text: string) => boolean} */
  const says = (text) => words.every((word) => text.includes(word));
  const chosen = facets.map(({ select, valueOf }) => ({ value: select.value, valueOf }))
    .concat({ value: share, valueOf: shareOf }).filter(({ value }) => value);
  const active = words.length + chosen.length > 0;
  matching = objects.filter((row, index) =>
    says(rowTexts[index]) && chosen.every(({ value, valueOf }) => valueOf(row) === value));

  const holders = new Set(matching.flatMap((row) => row[4]));
  if (!chosen.length) ownerTexts.forEach((text, index) => says(text) && holders.add(index));
  /** @type {(indexes?: string) => boolean} */
  const holds = (indexes) => !!indexes && indexes.split(" ").some((index) => holders.has(Number(index)));
  const cards = all("#layers [data-owner]").filter((card) => holds(card.dataset.owner));
  const findings = all("[data-about]").filter((item) =>
    holds(item.dataset.about) || (!chosen.length && says(item.textContent.toLowerCase())));
  narrow(active, [...cards, ...findings]);

  all("[data-share]").forEach((button) => (button.ariaPressed = String(button.dataset.share === share)));
  byId("matches").textContent = active ? `${matching.length} of ${objects.length} objects` : "";
  byId("clear").hidden = !active;
  byId("rows").replaceChildren();
  showMore();
}

/**
 * Hides all but the matches and what leads to them. Blind spots always stay.
 * @param {boolean} active
 * @param {HTMLElement[]} matches
 */
function narrow(active, matches) {
  const kept = new Set();
  for (const match of matches) {
    for (let at = /** @type {Element | null} */ (match); at && !kept.has(at); at = at.parentElement) kept.add(at);
  }
  for (const element of all(":is(#layers, #contested, #findings), section:not(#blind) .twig, [data-about]")) {
    element.hidden = active && !kept.has(element);
    if (element.matches(".fold")) element.toggleAttribute("open", active && matches.length <= MOST_UNFOLDED);
  }
}

/** @type {(index: number) => void} */
function showOwner(index) {
  const { name, scope, kind, hue, facts, upgrade, drift } = owners[index];
  /** @type {(text: string) => (Node | string)[]} */
  const prose = (text) => text.split("`").map((piece, at) => (at % 2 ? el("code", "", piece) : piece));
  const terms = facts.flatMap(([label, text]) => [el("dt", "", label), el("dd", "", text)]);
  terms.push(el("dt", "", "To upgrade"), el("dd", "", ...prose(upgrade)));
  terms.push(el("dt", "", "On drift"), el("dd", "", ...prose(drift)));
  const held = objects.filter((row) => row[4].includes(index));
  const items = held.slice(0, PAGE).map(([type, namespace, object, , holders]) => {
    const rivals = holders.filter((other) => other !== index).map(chip);
    const label = el("span", "", el("small", "", `${type} `), namespace ? `${namespace}/${object}` : object);
    return el("li", rivals.length ? "contested" : "", label, ...rivals);
  });
  if (held.length > PAGE) items.push(el("li", "", `and ${held.length - PAGE} more, which a search finds`));
  byId("details").replaceChildren(
    el("p", `kind ${hue}`, scope ? `${kind} in ${scope}` : kind),
    el("h2", "", name),
    el("dl", "", ...terms),
    el("h3", "", `Objects (${held.length})`),
    el("ul", "", ...items),
  );
  if (!drawer.open) drawer.showModal();
  drawer.querySelector("button")?.focus();
}

document.addEventListener("click", ({ target }) => {
  if (target === drawer) drawer.close();
  const data = (target instanceof Element && target.closest("button")?.dataset) || {};
  if (data.owner) showOwner(Number(data.owner));
  if (data.share) {
    share = share === data.share ? "" : data.share;
    filter();
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
});
byId("clear").addEventListener("click", () => {
  share = search.value = "";
  facets.forEach(({ select }) => (select.value = ""));
  search.focus();
  filter();
});
byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
byId("more").addEventListener("click", showMore);
search.addEventListener("input", filter);
showMore();
