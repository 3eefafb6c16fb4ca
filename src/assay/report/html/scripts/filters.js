// Which results the reader asked for, and the controls that say so.

/** The filters that the page shows. They change only by way of the address. */
let filter = null;

const isWanted = (result) => result.isWanted;

/** Goes to the address for the changed filters. The open case stays open if it still meets them. */
function setFilter(changes, { replace = false } = {}) {
  const wanted = { ...filter, ...changes };
  const stays = isLinked() && opened && Object.values(testsOf(wanted)).every((meets) => meets(opened));
  const address = addressOf(wanted, stays ? opened : null);
  if (replace) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  const top = find("#list").getBoundingClientRect().top;
  showAddress();
  // The causes above grow and shrink with the filters, which must not move the control that is in use.
  const moved = find("#list").getBoundingClientRect().top - top;
  const scroller = find("#overview").scrollHeight > find("#overview").clientHeight ? find("#overview") : window;
  if (!find("#causes").contains(document.activeElement)) scroller.scrollBy(0, moved);
}

function clearFilter() {
  find("#search").focus();
  setFilter(NO_FILTER);
}

function searchedIn({ path, note, expected = [], actual = [], lines = [] }) {
  const changed = lines.filter(([kind]) => kind === "-" || kind === "+").map(([, pieces]) => pieces);
  return [path, note, ...[expected, actual, ...changed].map((pieces) => pieces.join(""))].join("\n").toLowerCase();
}

function mentions(result, word) {
  result.searched ??= `${result.case.name}\n${result.reason}\n${result.cause?.summary ?? ""}`.toLowerCase();
  if (result.searched.includes(word)) return true;
  return result.differences?.some((difference) => (difference.searched ??= searchedIn(difference)).includes(word));
}

/** The filters in three parts, since a chip's count leaves out the statuses, and a cause's count the cause. */
function testsOf({ q, status, suite, on, cause }) {
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  return {
    inScope: (result) => (suite === null || result.case.suite.key === suite)
      && (on === null || result.target.key === on)
      && words.every((word) => mentions(result, word)),
    hasStatus: (result) => !status.length || status.includes(result.status)
      || Boolean(result.flaky && status.includes("flaky"))
      || Boolean(result.reused && status.includes("reused")),
    hasCause: (result) => cause === null || result.causeId === cause,
  };
}

/** Marks the wanted results, and counts what each status and each cause would show. */
function applyFilter() {
  const { inScope, hasStatus, hasCause } = testsOf(filter);
  const [byStatus, byCause] = [new Map(), new Map()];
  const add = (counts, key) => counts.set(key, (counts.get(key) ?? 0) + 1);
  for (const result of results) {
    result.isWanted = false;
    if (!inScope(result)) continue;
    if (result.cause && hasStatus(result)) add(byCause, result.cause);
    if (!hasCause(result)) continue;
    add(byStatus, result.status);
    if (result.flaky) add(byStatus, "flaky");
    if (result.reused) add(byStatus, "reused");
    result.isWanted = hasStatus(result);
  }
  for (const attempt of retried) attempt.isWanted = inScope(attempt) && hasStatus(attempt) && hasCause(attempt);
  return { byStatus, byCause };
}

const presentStatuses = new Set(results.map((result) => result.status));
if (results.some((result) => result.flaky)) presentStatuses.add("flaky");
if (results.some((result) => result.reused)) presentStatuses.add("reused");
const badStatuses = new Set(results.filter((result) => result.bad).map((result) => result.status));

function statusChip(status, count) {
  const pressed = filter.status.includes(status);
  const others = filter.status.filter((other) => other !== status);
  const onclick = () => setFilter({ status: pressed ? others : [...others, status] });
  const tone = toneOf({ status, bad: badStatuses.has(status), flaky: status === "flaky" });
  return button(
    `.chip.${tone}${count ? "" : ".none"}`, { "data-key": status, "aria-pressed": pressed, onclick },
    sign(status), `${status} `, make("b", {}, number(count)),
  );
}

function scopeChip(name, label) {
  if (filter[name] === null) return null;
  const remove = () => {
    find("#search").focus();
    setFilter({ [name]: null });
  };
  return button(
    ".chip.scope", { "aria-label": `Remove the filter ${label}`, onclick: remove },
    make("span.clipped", {}, label), "×",
  );
}

function showFilters(counts) {
  if (find("#search").value !== filter.q) find("#search").value = filter.q;
  // An address from another run may name a status that this one lacks, and its chip is the way to drop it.
  const statuses = new Set([...STATUSES.filter((status) => presentStatuses.has(status)), ...filter.status]);
  fill(
    find("#chips"),
    [...statuses].map((status) => statusChip(status, counts.get(status) ?? 0)),
    scopeChip("suite", `suite: ${suites.find((suite) => suite.key === filter.suite)?.name ?? filter.suite}`),
    scopeChip("on", `target: ${filter.on || "none"}`),
    scopeChip("cause", `cause: ${causesById.get(filter.cause)?.summary ?? filter.cause}`),
  );
}
