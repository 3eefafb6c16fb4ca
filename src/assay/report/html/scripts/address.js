// The address, which holds the search, the filters and the open case.

// Named as in the address. The filter by target is `on`, since `target` belongs to the open case.
const NO_FILTER = { q: "", status: [], suite: null, on: null, cause: null };

const addressParts = () => new URLSearchParams(location.hash.slice(1));

function filterIn(parts) {
  return {
    q: parts.get("q") ?? "",
    status: parts.get("status")?.split(",").filter(Boolean) ?? [],
    suite: parts.get("suite"),
    on: parts.get("on"),
    cause: parts.get("cause"),
  };
}

/** The fragment for these filters, with `result` open if there is one. */
function addressOf({ q, status, ...scopes }, result = null) {
  const parts = new URLSearchParams();
  if (result) {
    parts.set("case", result.case.name);
    if (result.target.name !== null) parts.set("target", result.target.name);
    if (result.case.nth > 1) parts.set("n", result.case.nth);
  }
  if (q) parts.set("q", q);
  if (status.length) parts.set("status", status.join(","));
  for (const [name, value] of Object.entries(scopes)) if (value !== null) parts.set(name, value);
  return `#${parts.toString().replaceAll("%2F", "/").replaceAll("%2C", ",")}`;
}

const linkTo = (result) => addressOf(filter, result);
const keyOf = (result) => addressOf(NO_FILTER, result);

/** The result that an address opens. Without a target, it is the case's worst. */
function resultIn(parts) {
  const [name, nth] = [parts.get("case"), Number(parts.get("n") ?? 1)];
  const own = cases.find((testCase) => testCase.name === name && testCase.nth === nth)?.results ?? [];
  if (parts.has("target")) return own.find((result) => result.target.name === parts.get("target"));
  return worstOf(own);
}
