// Data sources and their hierarchy. A folder's content is fetched when it is first opened.

import { html, setChildren } from "../dom.js";
import { icon } from "../icons.js";
import { datasetEntry, datasetHref, paged } from "../widgets.js";

// At the start, folders are opened for as long as the tree stays this short.
const FIRST_ROWS = 24;

/** A database in a file is known by the end of its path: `sqlite:///…/shop.db`. */
const withoutFolders = (name) => name.replace(/^([\w+]+:\/\/\/).+(?=\/.)/, "$1…");

export class Tree {
  #folders = new Map();
  #list = html("ul");
  element = html("nav.tree", { "aria-label": "Data sources" }, html("h3", null, "Data sources"), this.#list);

  constructor(source) {
    this.source = source;
    this.ready = this.#openFirstLevels();
  }

  async #openFirstLevels() {
    await this.#fill(this.#list);
    let rows = this.#list.childElementCount;
    for (const { fill, open } of this.#folders.values()) {
      if (rows > FIRST_ROWS || (rows += (await fill()).childElementCount) > FIRST_ROWS) return;
      open();
    }
  }

  async #fill(list, parent) {
    const load = async (offset = 0) => {
      const { folders, datasets, more } = await this.source.tree({ parent, offset, limit: 100 });
      const entries = [...folders.map((folder) => this.#folder(folder, !parent)), ...datasets.map(leaf)];
      return { elements: entries.map((each) => html("li", null, each)), cursor: offset + entries.length, more };
    };
    const items = paged(load, (button) => html("li", null, button));
    return setChildren(list, await items.catch((error) => html("li.muted", null, error.message)));
  }

  #folder({ id, type, name }, isSource) {
    const list = html("ul");
    let filled;
    const fill = () => (filled ??= this.#fill(list, id));
    const label = [icon("chevron"), icon(isSource ? "source" : "folder"), html("span.clipped", null, withoutFolders(name))];
    const element = html("details", { ontoggle: fill }, html("summary.entry", { title: `${type}: ${name}` }, label), list);
    const open = () => {
      element.open = true;
      return fill();
    };
    this.#folders.set(id, { fill, open });
    return element;
  }

  /** Open the way to a dataset and mark it. With none, take the mark away. */
  async mark(asset) {
    await this.ready;
    for (const id of asset?.folders ?? []) await this.#folders.get(id)?.open();
    for (const each of this.#list.querySelectorAll("a")) {
      const current = each.dataset.id === asset?.id;
      each.setAttribute("aria-current", current);
      if (current) each.scrollIntoView({ block: "nearest" });
    }
  }
}

function leaf(dataset) {
  const element = datasetEntry(dataset, { label: dataset.label, aside: null });
  element.dataset.id = dataset.id;
  // The tree outlives changes of view, and the address depends on the view.
  element.addEventListener("pointerdown", () => (element.href = datasetHref(dataset.id)));
  element.addEventListener("focus", () => (element.href = datasetHref(dataset.id)));
  return element;
}
