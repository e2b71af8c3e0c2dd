// Small pieces that several views share.

import { html, setChildren } from "./dom.js";
import { clockTime, datasetIcon, dedent, hueOf, nameParts, sourceName, toneOf, words } from "./format.js";
import { icon } from "./icons.js";
import { currentRoute, href } from "./route.js";

export const badge = (text, tone = "plain") => html(`span.badge.${tone}`, null, text);
export const stateBadge = (state) => state && badge(words(state), toneOf(state));
export const moment = (time) => time && html("time", { datetime: time, title: time }, clockTime(time));
export const code = (text) => html("pre", { tabindex: 0 }, dedent(text));
export const link = (address, ...content) => html("a", { href: address }, content);

export const gapNote = ({ message, statement }) => [html("p", null, message), statement && code(statement)];

export function iconButton(name, label, onclick) {
  const attributes = { type: "button", title: label, "aria-label": label, onclick };
  return html("button.button.quiet.square", attributes, icon(name));
}

export function emptyState(iconName, title, ...advice) {
  const paragraphs = advice.map((part) => (typeof part === "string" ? html("p", null, part) : part));
  return html("div.empty", null, icon(iconName), html("h2", null, title), paragraphs);
}

export function failure(error) {
  const again = html("button.button", { type: "button", onclick: () => location.reload() }, error.signedOut ? "Sign in" : "Try again");
  const whole = !error.signedOut && html("a.button", { href: href({}) }, "Show the whole graph");
  return emptyState("gaps", "This cannot be shown", error.message, html("div.cluster", null, again, whole));
}

/** Label and value pairs. Those with no value are left out. */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value && value.length !== 0);
  const pairs = given.map(([label, value]) => [html("dt", null, label), html("dd", null, value)]);
  return given.length > 0 && html("dl.facts", null, pairs);
}

export function entry({ address, iconName, hue = "", label, aside, title }) {
  return html(
    `a.entry.${hue}`,
    { href: address, title: title ?? label },
    iconName && icon(iconName),
    html("span.clipped", null, label),
    aside && html("span.aside.clipped", null, aside),
  );
}

export const datasetHref = (id) => href({ focus: id, dataset: id, view: currentRoute().view });
export const columnHref = (id, column) => href({ focus: id, dataset: id, column, view: "columns", only: 1 });
export const jobHref = (id) => href({ focusJob: id, job: id });

export function datasetEntry(dataset, overrides) {
  const { own, container } = nameParts(dataset);
  return entry({
    address: datasetHref(dataset.id),
    iconName: datasetIcon(dataset),
    hue: hueOf(dataset),
    label: own,
    aside: container || sourceName(dataset),
    title: `${dataset.name} in ${dataset.namespace}`,
    ...overrides,
  });
}

export function columnEntry(dataset, column) {
  return entry({
    address: columnHref(dataset.id, column),
    iconName: "column",
    hue: hueOf(dataset),
    label: column,
    aside: dataset.name,
  });
}

export const jobEntry = (job) =>
  entry({ address: jobHref(job.id), iconName: "job", label: job.name, aside: job.kind !== "TASK" && words(job.kind) });

/**
 * A button that fetches the next page and puts it in its own place. `load(cursor)` gives
 * {elements, cursor, more}, and `wrap` fits the button into its list.
 */
export async function paged(load, wrap = (button) => button, cursor = undefined) {
  const page = await load(cursor);
  if (!page.more) return page.elements;
  const onclick = async () => {
    button.disabled = true;
    try {
      const next = await paged(load, wrap, page.cursor);
      holder.replaceWith(...next);
      (next[0]?.querySelector("a, summary") ?? next[0])?.focus({ preventScroll: true });
    } catch (error) {
      setChildren(button, `${error.message} Try again`).disabled = false;
    }
  };
  const button = html("button.button.quiet", { type: "button", onclick }, "Show more");
  const holder = wrap(button);
  return [...page.elements, holder];
}

/** The first items of a long list, and the rest on request. */
export function firstOf(items, draw, size = 50, start = 0) {
  const rest = items.length - start - size;
  const onclick = () => button.replaceWith(...firstOf(items, draw, size, start + size));
  const button = html("button.button.quiet", { type: "button", onclick }, `Show more (${rest} left)`);
  return [...items.slice(start, start + size).map((item) => draw(item)), ...(rest > 0 ? [button] : [])];
}

export const wideRow = (content) => html("tr", null, html("td", { colspan: 9 }, content));

export function table(headings, rows) {
  const head = html("tr", null, headings.map((heading) => html("th", { scope: "col" }, heading)));
  return html("div.box.flush", null, html("table", null, html("thead", null, head), html("tbody", null, rows)));
}

export const heading = (title, lead) => html("header", null, html("h1", null, title), html("p.muted", null, lead));
