// Shown in place of the page: a way to sign in, or the reason why there is nothing to see here.

import { html } from "./dom.js";
import { startTheme } from "./theme.js";
import { code, emptyState } from "./widgets.js";

function tokenForm() {
  const input = html("input", { type: "password", required: true, autocomplete: "current-password", placeholder: "Token", "aria-label": "Token" });
  const answer = html("p", { role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      const response = await fetch("session", { method: "POST", headers: { Authorization: `Bearer ${input.value.trim()}` } });
      if (response.ok) location.reload();
      else answer.textContent = (await response.json()).detail;
    } catch {
      answer.textContent = "The token could not be sent.";
    }
  };
  return [html("form.cluster", { onsubmit }, input, html("button.button.primary", null, "Sign in")), answer];
}

function loginLink(address) {
  const next = new URLSearchParams({ next: location.href });
  return html("a.button.primary", { href: `${address}?${next}` }, "Sign in to Airflow");
}

const { title, text, details, login, asksForToken } = JSON.parse(document.getElementById("data").textContent);
startTheme();
document.body.append(
  emptyState(login || asksForToken ? "lock" : "info", title, text, details && code(details), login && loginLink(login), asksForToken && tokenForm()),
);
