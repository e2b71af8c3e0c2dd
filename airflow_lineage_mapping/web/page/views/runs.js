// Runs, newest first. A DAG run opens into its tasks, and a task into its queries.

import { html } from "../dom.js";
import { duration } from "../format.js";
import { STATUSES, href } from "../route.js";
import { badge, emptyState, folded, heading, iconButton, jobHref, link, moment, paged, row, stateBadge, table, wideRow } from "../widgets.js";
import { DAG_AND_TASK, Filters, PERIOD } from "./filters.js";

const FIELDS = [
  ...DAG_AND_TASK,
  { name: "status", label: "Status", choices: STATUSES },
  { name: "min_duration", label: "At least (seconds)", type: "number" },
  { name: "max_duration", label: "At most (seconds)", type: "number" },
  ...PERIOD,
];
const filters = new Filters(FIELDS, ["job", "run"]);

/** What a DAG run did before it was cleared comes first, and then its tasks since. */
async function rowsInside(source, run, depth) {
  const rounds = await Promise.all(run.earlier_rounds.toReversed().map((id) => source.runs({ run: id })));
  const earlier = rounds.flatMap(({ runs }) => runs).map((round) => runRow(source, { ...round, earlier_rounds: [] }, depth, run));
  return [...earlier, ...(await runRows(source, { parent: run.run_id }, depth, run))];
}

function opener(source, run, depth) {
  const button = iconButton("chevron", `Runs inside ${run.name}`, async () => {
    const own = button.closest("tr");
    const opening = button.ariaExpanded === "false";
    button.ariaExpanded = opening;
    const inside = opening ? await rowsInside(source, run, depth + 1).catch(({ message }) => [rowAt(depth + 1, message)]) : [];
    while (Number(own.nextElementSibling?.dataset.depth) > depth) own.nextElementSibling.remove();
    if (button.ariaExpanded === "true") own.after(...inside);
  });
  button.ariaExpanded = false;
  return button;
}

function rowAt(depth, content) {
  const element = wideRow(content);
  element.dataset.depth = depth;
  return element;
}

function runRow(source, run, depth, parent) {
  const name = parent && run.name.startsWith(`${parent.name}.`) ? run.name.slice(parent.name.length + 1) : run.name;
  const title = [run.description, run.owners.length && `Owners: ${run.owners.join(", ")}`].filter(Boolean).join("\n");
  const about = html(
    "div.clipped.spread",
    null,
    html(
      "div.cluster",
      null,
      run.has_events ? html("a", { href: jobHref(run.job), title: title || null }, name) : name,
      run.earlier_rounds.length > 0 && badge("cleared and run again"),
      parent?.earlier_rounds.includes(run.run_id) && badge("before it was cleared"),
      run.map_index != null && run.map_index >= 0 && badge(`map ${run.map_index}`),
      run.loop_index != null && badge(`pass ${run.loop_index}`),
      run.try_number > 1 && badge(`try ${run.try_number}`),
      !parent && run.dag_run_id && html("span.muted.clipped", null, run.dag_run_id),
    ),
    run.error && folded(run.error),
  );
  const first = html("div.branch", { style: { paddingLeft: `${depth * 22}px` } }, run.children || run.earlier_rounds.length ? opener(source, run, depth) : html("span.square"), about);
  const events = run.has_events && link(href({ page: "events", run: run.run_id }), "Events");
  const cells = [first, stateBadge(run.status), moment(run.started_at ?? run.ended_at), duration(run.duration), events];
  return row(cells, { "data-depth": depth });
}

function runRows(source, values, depth, parent) {
  const inOthers = new Set();
  const load = async (cursor) => {
    const page = await source.runs({ ...values, cursor, limit: 100 });
    // The parts of a run read best in the order they ran, once all of them are there.
    const runs = parent && !cursor && !page.more ? page.runs.toReversed() : page.runs;
    for (const id of runs.flatMap((run) => run.earlier_rounds)) inOthers.add(id);
    return { ...page, elements: runs.filter((run) => !inOthers.has(run.run_id)).map((run) => runRow(source, run, depth, parent)) };
  };
  return paged(load, (button) => rowAt(depth, button));
}

export async function runsView(source, route) {
  const rows = await runRows(source, filters.values(route), 0);
  const none =
    filters.areSet(route)
      ? emptyState("search", "No run matches", "DAG and task ids must be whole. Clear the filters to see all runs.")
      : emptyState("runs", "No runs yet", "Each run of a DAG appears here when its first event arrives.");
  return [
    heading("Runs", "Open a run to see its tasks and their queries."),
    filters.show(route),
    rows.length ? table(["Job", "Status", "Started", "Duration", ""], rows) : none,
  ];
}
