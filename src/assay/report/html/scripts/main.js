// Starts the parts, and keeps them in step with the address.

const isLinked = () => document.body.classList.contains("linked");

/** What is shown until a case is chosen: the smallest case of the largest cause, or else the first in the list. */
function leadingResult() {
  const smallest = causes.find((cause) => cause.smallest.isWanted)?.smallest;
  return smallest ?? worstOf(caseList.items[0]?.results.filter(isWanted) ?? []);
}

function showAddress() {
  const parts = addressParts();
  const wanted = filterIn(parts);
  const isNewFilter = !filter || addressOf(wanted) !== addressOf(filter);
  document.body.classList.toggle("linked", parts.has("case"));
  if (isNewFilter) {
    filter = wanted;
    const { byStatus, byCause } = applyFilter();
    showFilters(byStatus);
    showCauses(byCause);
    matrix.show(suites);
    showList();
  }
  if (isLinked()) {
    const where = parts.has("target") ? ` on the target ${parts.get("target")}` : "";
    showCase(resultIn(parts), `This report has no case named ${parts.get("case")}${where}.`);
  } else {
    showCase(leadingResult(), "No case matches the filters.");
  }
  caseList.reveal(isLinked() ? opened?.case : null);
  drawTimeline();
}

/** After a link or the browser's history has changed the address, the focus goes where the reader did. */
function followAddress() {
  const [wasLinked, left] = [isLinked(), opened];
  const isAmongCauses = find("#causes").contains(document.activeElement);
  showAddress();
  if (isLinked()) {
    if (!isAmongCauses) find("#list [aria-current]")?.scrollIntoView({ block: "nearest" });
    if (!find("#case").contains(document.activeElement)) find("#case").focus();
  } else if (wasLinked) {
    (left && find(`#list [data-key="${CSS.escape(keyOf(left))}"]`) || find("#search")).focus();
  }
}

function onShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target === find("#search")) return;
  if (event.key === "/") {
    event.preventDefault();
    find("#search").focus();
  } else if (event.key === "Escape" && isLinked()) {
    location.hash = addressOf(filter);
  }
}

showSummary();
find("#causes").hidden = !causes.length;
find("#matrix").hidden = !suites.length;
for (const part of ["#list", "#side"]) find(part).hidden = !cases.length;
fitColumns();
startTimeline();
followAddress();
startTheme(drawTimeline);
find("#search").addEventListener("input", ({ target }) => setFilter({ q: target.value }, { replace: true }));
addEventListener("hashchange", followAddress);
addEventListener("keydown", onShortcut);
