// The way through Airflow's login and back.

import { html } from "./dom.js";
import { withStorage } from "./storage.js";
import { emptyState } from "./widgets.js";

const KEY = "lineage-mapping-address";

/** Airflow 3.0's login leaves its token in a cookie, which its UI moves into storage. */
export function airflowToken() {
  return withStorage(() => document.cookie.match(/(?:^|; )_token=([^;]+)/)?.[1] ?? localStorage.getItem("token"));
}

export function loginOffer(address) {
  // Some of Airflow's logins lose what follows "#", so that part waits here.
  const onclick = () => withStorage(() => sessionStorage.setItem(KEY, location.hash));
  const next = new URLSearchParams({ next: location.origin + location.pathname });
  const button = html("a.button.primary", { href: `${address}?${next}`, onclick }, "Sign in to Airflow");
  return emptyState("lock", "You are not signed in", "Lineage is shown to users who are signed in to Airflow, and have a role there.", button);
}

/** The address that the user wanted before signing in, once. */
export function addressBeforeLogin() {
  const address = withStorage(() => sessionStorage.getItem(KEY));
  if (address) sessionStorage.removeItem(KEY);
  return address;
}
