// The page's questions, put to the API. snapshot.js answers the same ones from an exported file.

async function get(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  // Relative, so that any prefix in front of the page carries over.
  const response = await fetch(`api/v1/${path}?${new URLSearchParams(given)}`).catch(() => {
    throw new Error("The server did not answer.");
  });
  if (response.status === 401) throw Object.assign(new Error("You are signed out."), { signedOut: true });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  const reason = Array.isArray(detail) ? detail.map(({ loc, msg }) => `${loc.at(-1)}: ${msg}`).join(" ") : detail;
  throw new Error(reason ?? `The server answered with status ${response.status}.`);
}

const listing = (path) => (parameters) => get(path, parameters);
const single = (path) => (id) => get(`${path}/${encodeURIComponent(id)}`);

export const server = {
  overview: listing("overview"),
  search: listing("search"),
  tree: listing("tree"),
  graph: listing("graph"),
  jobs: listing("jobs"),
  runs: listing("runs"),
  events: listing("events"),
  delivery: listing("delivery"),
  unmapped: listing("unmapped"),
  gaps: listing("gaps"),
  asset: single("assets"),
  job: single("jobs"),
  event: single("events"),
};
