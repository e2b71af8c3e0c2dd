// What is missing from the graph: SQL that could not be traced, and namespaces that no rule maps.

import { html } from "../dom.js";
import { count } from "../format.js";
import { badge, code, facts, firstOf, gapNote, heading, jobHref, link, moment } from "../widgets.js";

const box = (title, ...content) => html("section.box.stack", null, html("div.cluster", null, title), content);
const allWell = (text) => html("p.box.cluster", null, badge("none", "good"), text);

function gap(job) {
  const title = [html("strong", null, link(jobHref(job.id), job.name)), html("span.spread"), html("span.muted", null, moment(job.time))];
  return box(title, job.errors.map(gapNote));
}

function namespace({ scope, namespace, reasons, names, example, advice, yaml }) {
  return box(
    [html("strong", null, namespace), reasons.map((reason) => badge(reason, "warn"))],
    facts({ Affects: count(names, scope), Example: example, "To do": advice }),
    yaml && code(yaml),
  );
}

export async function gapsView(source) {
  const [{ gaps, more }, { unmapped }] = await Promise.all([source.gaps({ limit: 200 }), source.unmapped()]);
  return [
    heading("Gaps", "What could not be worked out is listed here with its reason, and never guessed."),
    html("h2", null, "SQL that was not fully traced"),
    gaps.length ? firstOf(gaps, gap, 20) : allWell("No job's latest run reported a gap."),
    more && html("p.muted", null, `Only the newest ${gaps.length} are listed.`),
    html("h2", null, "Unmapped namespaces"),
    unmapped.length ? firstOf(unmapped, namespace, 20) : allWell("A rule covers every namespace."),
  ];
}
