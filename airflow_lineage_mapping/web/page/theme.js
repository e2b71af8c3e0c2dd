// Light or dark: as Airflow around the page is, else as the user last chose, else as the system is.

import { withStorage } from "./storage.js";

const KEY = "lineage-mapping-theme";
const root = document.documentElement;

function apply(theme) {
  root.style.colorScheme = theme ?? "";
}

export function startTheme() {
  const host = frameElement?.ownerDocument.documentElement;
  if (!host) return apply(withStorage(() => localStorage.getItem(KEY)));
  // Airflow 3 sets a class, and Airflow 2 an attribute.
  const follow = () => apply(host.classList.contains("dark") || host.dataset.theme === "dark" ? "dark" : "light");
  new MutationObserver(follow).observe(host, { attributeFilter: ["class", "data-theme"] });
  follow();
}

export function flipTheme() {
  const dark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  apply(dark ? "light" : "dark");
  withStorage(() => localStorage.setItem(KEY, root.style.colorScheme));
}
