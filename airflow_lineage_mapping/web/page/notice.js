// Shown in place of the page: a field for the hub's token, or the reason why there is nothing to see here.

import { html } from "./dom.js";
import { onServer } from "./route.js";
import { startTheme } from "./theme.js";
import { code, emptyState } from "./widgets.js";

function tokenForm() {
  const input = html("input", { type: "password", required: true, autocomplete: "current-password", placeholder: "Token", "aria-label": "Token" });
  const answer = html("p", { role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      const response = await fetch(onServer("session"), { method: "POST", headers: { Authorization: `Bearer ${input.value.trim()}` } });
      if (response.ok) location.reload();
      else answer.textContent = (await response.json()).detail;
    } catch {
      answer.textContent = "The token could not be sent.";
    }
  };
  return [html("form.cluster", { onsubmit }, input, html("button.button.primary", null, "Sign in")), answer];
}

const { title, text, details, asksForToken } = JSON.parse(document.getElementById("data").textContent);
startTheme();
document.body.append(emptyState(asksForToken ? "lock" : "info", title, text, details && code(details), asksForToken && tokenForm()));
