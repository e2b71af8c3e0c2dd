// All that the page shows follows from its address, `#/graph?dataset=7&column=total`, so any view
// can be shared or bookmarked, also in a file.

export function currentRoute() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { ...Object.fromEntries(new URLSearchParams(query)), page: page || "graph" };
}

export function href({ page = "graph", ...values }) {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return `#/${page}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** The current address with some values changed; null takes one away. */
export const changed = (values) => href({ ...currentRoute(), ...values });

/** Beside the page, under whatever prefix a proxy gave it, with or without a last slash. */
export const onServer = (path) => `${location.origin}${location.pathname.replace(/\/?$/, "/")}${path}`;

export function go(address) {
  location.hash = address;
}
