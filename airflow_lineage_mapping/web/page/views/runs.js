// Runs, newest first. A DAG run opens into its tasks, and a task into its queries.

import { html } from "../dom.js";
import { duration } from "../format.js";
import { href } from "../route.js";
import { badge, emptyState, heading, iconButton, jobHref, link, moment, paged, stateBadge, table, wideRow } from "../widgets.js";
import { DAG_AND_TASK, filters, valuesOf } from "./filters.js";

const FIELDS = [
  ...DAG_AND_TASK,
  { name: "status", label: "Status", choices: ["success", "failed", "running", "aborted", "skipped", "upstream_failed", "unknown"] },
  { name: "min_duration", label: "At least (seconds)", type: "number" },
  { name: "max_duration", label: "At most (seconds)", type: "number" },
];
const FIXED = ["job", "run"];

function opener(source, run, depth) {
  const button = iconButton("chevron", `Runs inside ${run.name}`, async () => {
    const row = button.closest("tr");
    const opening = button.ariaExpanded === "false";
    button.ariaExpanded = opening;
    const inside = opening ? await runRows(source, { parent: run.run_id }, depth + 1, run).catch(({ message }) => [rowAt(depth + 1, message)]) : [];
    while (Number(row.nextElementSibling?.dataset.depth) > depth) row.nextElementSibling.remove();
    if (button.ariaExpanded === "true") row.after(...inside);
  });
  button.ariaExpanded = false;
  return button;
}

function rowAt(depth, content) {
  const row = wideRow(content);
  row.dataset.depth = depth;
  return row;
}

function runRow(source, run, depth, parent) {
  const name = parent && run.name.startsWith(`${parent.name}.`) ? run.name.slice(parent.name.length + 1) : run.name;
  const title = [run.description, run.owners.length && `Owners: ${run.owners.join(", ")}`].filter(Boolean).join("\n");
  const about = html(
    "div.clipped",
    null,
    html(
      "div.cluster",
      null,
      html("a", { href: jobHref(run.job), title: title || null }, name),
      run.map_index != null && run.map_index >= 0 && badge(`map ${run.map_index}`),
      run.try_number > 1 && badge(`try ${run.try_number}`),
      !parent && run.dag_run_id && html("span.muted.clipped", null, run.dag_run_id),
    ),
    run.error && html("p.muted.clipped.error", { title: run.error }, run.error),
  );
  const first = html("div.branch", { style: { paddingLeft: `${depth * 22}px` } }, run.children ? opener(source, run, depth) : html("span.square"), about);
  const cells = [first, stateBadge(run.status), moment(run.started_at ?? run.ended_at), duration(run.duration), link(href({ page: "events", run: run.run_id }), "Events")];
  return html("tr", { "data-depth": depth }, cells.map((cell) => html("td", null, cell)));
}

function runRows(source, values, depth, parent) {
  const load = async (cursor) => {
    const page = await source.runs({ ...values, cursor, limit: 100 });
    // The parts of a run read best in the order they ran, once all of them are there.
    const runs = parent && !cursor && !page.more ? page.runs.toReversed() : page.runs;
    return { ...page, elements: runs.map((run) => runRow(source, run, depth, parent)) };
  };
  return paged(load, (button) => rowAt(depth, button));
}

export async function runsView(source, route) {
  const rows = await runRows(source, valuesOf(route, FIELDS, FIXED), 0);
  const none =
    Object.keys(route).length > 1
      ? emptyState("search", "No run matches", "DAG and task ids must be whole. Clear the filters to see all runs.")
      : emptyState("runs", "No runs yet", "Each run of a DAG appears here when its first event arrives.");
  return [
    heading("Runs", "Open a run to see its tasks and their queries."),
    filters(route, FIELDS, FIXED),
    rows.length ? table(["Job", "Status", "Started", "Duration", ""], rows) : none,
  ];
}
