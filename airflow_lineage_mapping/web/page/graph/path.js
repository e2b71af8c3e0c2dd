// What the path of a selected column means for the drawing and for the details beside it.

import { groupBy, reach } from "../collections.js";
import { rowId } from "./scene.js";

const ENDS = { source: "target", target: "source" };
const endOf = (edge, end) => rowId(edge[end], edge[`${end}_column`]);

function follow(dataset, column, edges, from) {
  const leaving = groupBy(edges, (edge) => endOf(edge, from));
  return reach([rowId(dataset, column)], (id) => leaving.get(id)?.map((edge) => endOf(edge, ENDS[from]))).keys();
}

/** The columns of each dataset that are on the path, the selected one first. */
export function columnsOnPath(dataset, column, edges) {
  const pinned = new Map([[dataset, new Set([column])]]);
  for (const edge of edges) {
    for (const end of Object.keys(ENDS)) {
      pinned.set(edge[end], (pinned.get(edge[end]) ?? new Set()).add(edge[`${end}_column`]));
    }
  }
  return pinned;
}

/** The ids of the rows that the column's value flows from or to, through direct edges alone. */
export function valueFlow(dataset, column, edges) {
  const direct = edges.filter((edge) => edge.type !== "INDIRECT");
  return new Set([...follow(dataset, column, direct, "source"), ...follow(dataset, column, direct, "target")]);
}

/** The cards of tables whose rows the column decides. All that is made from them depends on it. */
export function steeredTables(dataset, column, edges) {
  const downstream = new Set(follow(dataset, column, edges, "source"));
  const steering = edges.filter((edge) => edge.target_column == null && downstream.has(endOf(edge, "source")));
  return steering.map((edge) => endOf(edge, "target"));
}

/** The edges that touch the column itself, or decide which rows its table has. Direct ones first. */
export function nearestHops(dataset, column, edges) {
  const sorted = edges.toSorted((a, b) => (a.type === "INDIRECT") - (b.type === "INDIRECT"));
  return {
    from: sorted.filter((edge) => edge.target === dataset && edge.target_column === column),
    rows: sorted.filter((edge) => edge.target === dataset && edge.target_column == null),
    to: sorted.filter((edge) => edge.source === dataset && edge.source_column === column),
  };
}
