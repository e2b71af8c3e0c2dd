// The search box: datasets, columns and jobs as you type, chosen with the arrow keys and Enter.

import { debounce, html, setChildren, turns } from "./dom.js";
import { icon } from "./icons.js";
import { columnEntry, datasetEntry, jobEntry } from "./widgets.js";

function matches({ datasets, columns, jobs }) {
  const part = (title, entries) => entries.length > 0 && [html("h3", { role: "presentation" }, title), entries];
  return [
    part("Datasets", datasets.map((dataset) => datasetEntry(dataset))),
    part("Columns", columns.map((found) => columnEntry(found, found.column))),
    part("Jobs", jobs.map(jobEntry)),
  ].filter(Boolean);
}

export function searchBox(source) {
  const nextTurn = turns();
  let shownFor = "";
  const results = html("div.results", {
    id: "results",
    role: "listbox",
    "aria-label": "Matches",
    hidden: true,
    // Keeps the focus in the box, whose blur would close the list before the click lands.
    onmousedown: (event) => event.preventDefault(),
    onclick: () => input.blur(),
  });
  const options = () => [...results.querySelectorAll("a")];
  const activeIndex = () => options().findIndex((option) => option.ariaSelected === "true");

  function activate(index) {
    const all = options();
    const active = all.at(index % all.length);
    all.forEach((option, place) => Object.assign(option, { id: `match-${place}`, role: "option", tabIndex: -1, ariaSelected: option === active }));
    input.setAttribute("aria-activedescendant", active?.id ?? "");
    active?.scrollIntoView({ block: "nearest" });
  }

  function setOpen(open) {
    results.hidden = !open;
    input.ariaExpanded = open;
  }

  async function search() {
    const [isLatest, q] = [nextTurn(), input.value.trim()];
    const say = (text) => [html("p.muted", null, text)];
    const found = q ? await source.search({ q, limit: 8 }).then(matches, ({ message }) => say(message)) : [];
    if (!isLatest()) return;
    shownFor = q;
    setChildren(results, found.length ? found : say(`Nothing is named like “${q}”.`));
    setOpen(Boolean(q) && document.activeElement === input);
    activate(0);
  }

  async function choose() {
    // A search that the typing started can overtake this one, which then shows nothing.
    while (shownFor !== input.value.trim()) await search();
    options()[activeIndex()]?.click();
  }

  function onkeydown(event) {
    const action = {
      ArrowDown: () => activate(activeIndex() + 1),
      ArrowUp: () => activate(activeIndex() - 1),
      Enter: choose,
      Escape: () => input.blur(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  const label = "Search tables, columns and jobs";
  const input = html("input", {
    role: "combobox",
    placeholder: label,
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": label,
    "aria-controls": "results",
    "aria-expanded": "false",
    oninput: debounce(search),
    onfocus: search,
    onblur: () => setOpen(false),
    onkeydown,
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    input.focus();
    input.select();
  });
  return html("div.search", { role: "search" }, icon("search"), input, html("kbd", null, "/"), results);
}
