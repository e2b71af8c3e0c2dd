// A row of filters whose values live in the address.

import { html } from "../dom.js";
import { words } from "../format.js";
import { changed, go, href } from "../route.js";

function field(route, { name, label, choices, type = "search" }) {
  const shared = { name, "aria-label": label };
  if (!choices) return html("input", { ...shared, type, min: 0, step: "any", placeholder: label, value: route[name] });
  const option = (value) => html("option", { value, selected: value === route[name] }, words(value));
  return html("select", shared, html("option", { value: "" }, `Any ${label.toLowerCase()}`), choices.map(option));
}

/** `fixed` names the filters that arrive in links and have no field. */
export function filters(route, fields, fixed) {
  const apply = (event) => {
    event.preventDefault();
    go(changed(Object.fromEntries(new FormData(form))));
  };
  const narrowed = fixed.filter((name) => route[name]).map((name) => html("span.badge.busy", null, `One ${name}`));
  const clear = Object.keys(route).length > 1 && html("a.button.quiet", { href: href({ page: route.page }) }, "Clear");
  const form = html("form.cluster", { onchange: apply, onsubmit: apply }, fields.map((each) => field(route, each)), narrowed, clear);
  return form;
}

export const DAG_AND_TASK = [
  { name: "dag", label: "DAG id" },
  { name: "task", label: "Task id" },
];

export const valuesOf = (route, fields, fixed) =>
  Object.fromEntries([...fields.map(({ name }) => name), ...fixed].map((name) => [name, route[name]]));
