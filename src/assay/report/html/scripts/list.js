// Cases by targets, worst first.

const shownTargets = () => targets.filter((target) => filter.on === null || target.key === filter.on);

function resultCell(testCase, target) {
  const own = testCase.results.find((result) => result.target === target);
  if (!own) return absentCell(target);
  const attributes = { href: linkTo(own), "data-key": keyOf(own), "aria-current": own === opened ? "true" : null };
  return targetCell(target, make(`a.cell.${own.tone}`, attributes, statusLabel(own)));
}

function caseRow(testCase) {
  const lead = worstOf(testCase.results.filter(isWanted));
  const cut = testCase.name.lastIndexOf("/") + 1;
  const name = make(
    "a.name", { href: linkTo(lead), "data-key": `name ${keyOf(lead)}` },
    filter.cause !== null && lead.isStopped && make("span.quiet", { "aria-hidden": "true" }, "↳ "),
    make("span.quiet", {}, testCase.name.slice(0, cut)), make("wbr"), testCase.name.slice(cut),
  );
  return make(
    testCase === opened?.case ? "tr.opened" : "tr", {},
    make("th", { scope: "row" }, name),
    shownTargets().map((target) => resultCell(testCase, target)),
    !hasTargets && make("td.time", {}, duration(lead.ms)),
  );
}

const caseList = new PagedTable(find("#list"), {
  size: 50,
  head: () => make(
    "tr", {},
    make("th", { scope: "col" }, "Case"),
    shownTargets().map((target) => make(
      "th.result", { scope: "col" }, make("span.clipped", {}, hasTargets ? targetTitle(target) : "Status"),
    )),
    !hasTargets && make("th.time", { scope: "col" }, "Time"),
  ),
  row: caseRow,
  empty: () => make("tr", {}, make(
    "td.empty", { colspan: shownTargets().length + (hasTargets ? 1 : 2) },
    "No case matches. ", button("", { onclick: clearFilter }, "Clear the filters"),
  )),
});

function showList() {
  const wanted = cases.filter((testCase) => testCase.results.some(isWanted));
  const all = plural(cases.length, "case");
  fill(find("#count"), wanted.length === cases.length ? all : `${number(wanted.length)} of ${all}`);
  caseList.show(wanted, 0);
}
