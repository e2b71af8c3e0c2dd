// How delivery to each destination stands.

import { html } from "../dom.js";
import { count, number } from "../format.js";
import { badge, code, emptyState, facts, heading, moment } from "../widgets.js";

function state({ is_configured, waiting_for, pending, set_aside, delivered, last_error_at, last_success_at }, unprocessed) {
  const failing = last_error_at && !(new Date(last_success_at) > new Date(last_error_at));
  if (!is_configured) return badge("no longer configured", "warn");
  if (waiting_for) return badge("waiting for a connection", "warn");
  if (pending) return failing ? badge("failing, will retry", "bad") : badge("events are waiting", "busy");
  if (set_aside) return badge("some events were refused", "warn");
  if (unprocessed) return badge("events are waiting", "busy");
  return delivered ? badge("up to date", "good") : badge("nothing to send yet");
}

function backlog(unprocessed) {
  const title = html("div.cluster", null, html("h2", null, "Not yet processed"), badge(count(unprocessed, "event"), "busy"));
  const advice = ["What waits here is not in the graph or in any queue yet. If it stays, ", html("code", null, "lineage-mapping status"), " says why."];
  return html("section.box.stack", null, title, html("p.muted", null, advice));
}

function destination(status, unprocessed) {
  const figure = (value, label, tone) => html(`div.${value ? tone : ""}`, null, html("strong", null, number(value)), html("span.muted", null, label));
  return html(
    "section.box.stack",
    null,
    html("div.cluster", null, html("h2", null, status.name), state(status, unprocessed)),
    html("div.figures", null, figure(status.delivered, "delivered", ""), figure(status.pending, "pending", "busy"), figure(status.set_aside, "set aside", "warn")),
    facts({
      "Last delivery": moment(status.last_success_at),
      "Oldest pending": moment(status.oldest_pending_at),
      "Waiting for": status.waiting_for && `the Airflow connection “${status.waiting_for}”, which the next task hands over`,
      "Last error": status.last_error && html("div.stack", null, moment(status.last_error_at), code(status.last_error)),
    }),
    status.set_aside > 0 && html("p.muted", null, "Once the cause is fixed, ", html("code", null, "lineage-mapping replay --set-aside"), " sends them again."),
  );
}

export async function deliveryView(source) {
  const title = heading("Delivery", "Each destination has a queue of its own. Pending events are kept until they arrive.");
  const { destinations, unprocessed } = await source.delivery();
  const none = emptyState("delivery", "No destinations", "Events are stored and sent nowhere. Name a catalog or a file under “destinations” in lineage.yaml.");
  return [title, unprocessed > 0 && backlog(unprocessed), destinations.length ? destinations.map((each) => destination(each, unprocessed)) : none];
}
