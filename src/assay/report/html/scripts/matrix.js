// Suites by targets, with the scores that every kind of report gives.

// A grade's tone, and the status whose sign it takes.
const GRADES = {
  failed: ["bad", "fail"], not_run: ["warn", "blocked"], known: ["known", "xfail"],
  passed: ["good", "pass"], empty: ["neutral", "skip"],
};
// A score's counts: their words and tones.
const COUNTS = {
  passed: ["passed", "good"], known: ["known to fail", "known"], not_run: ["not run", "warn"],
  failed: ["failed", "bad"], broken: ["failed to set up", "bad"], skipped: ["skipped", "neutral"],
};

const countsOf = (score) => Object.entries(COUNTS).filter(([field]) => score?.[field]);
const inWords = (score) => countsOf(score).map(([field, [words]]) => `${number(score[field])} ${words}`).join(", ");

function bar(score) {
  const parts = countsOf(score).map(([field, [, tone]]) => {
    const part = make(`i.${tone}`);
    part.style.flexGrow = score[field];
    return part;
  });
  return make("span.bar", { "aria-hidden": "true" }, parts);
}

function scopeButton(kind, suite, target, attributes, ...children) {
  const scope = { suite: suite?.key ?? null, on: target?.key ?? null };
  const pressed = filter.suite === scope.suite && filter.on === scope.on;
  const onclick = () => setFilter(pressed ? { suite: null, on: null } : scope);
  const key = `${suite?.index} ${target?.index} ${kind}`;
  return button(kind, { "data-key": key, "aria-pressed": pressed, onclick, ...attributes }, children);
}

function scoreCell(suite, target) {
  const score = suite.scores[target.index];
  if (!score) return absentCell(target);
  const [tone, status] = GRADES[score.grade];
  const fraction = score.total ? `${score.passed}/${score.total}` : score.broken ? "error" : "skip";
  return targetCell(target, scopeButton(
    `.cell.${tone}`, suite, hasTargets ? target : null, { title: inWords(score) },
    make(`span.status.${tone}`, {}, sign(status), fraction),
  ));
}

function scoreHeading(target) {
  const { score } = target;
  const content = [
    make("span.clipped", {}, hasTargets ? targetTitle(target) : "Passed"),
    make("span.score", {}, score?.total ? `${score.percent}%` : "–"),
    bar(score),
  ];
  const title = `${hasTargets ? `${targetTitle(target)}: ` : ""}${inWords(score)}`;
  return make(
    "th.result", { scope: "col" },
    hasTargets ? scopeButton(".target", null, target, { title }, content) : make("div.target", { title }, content),
  );
}

function unloadedRow(suite) {
  const columns = targets.length + (hasTargets ? 0 : 1);
  return make(
    "tr", {},
    make("th", { scope: "row" }, make("span.name", {}, suite.name)),
    make("td.unloaded", { colspan: columns }, make(
      "span.cell.bad", { title: suite.error }, make("span.status.bad", {}, sign("error"), "not loaded"),
    )),
  );
}

function suiteRow(suite) {
  if (suite.error && !suite.scores.length) return unloadedRow(suite);
  return make(
    "tr", {},
    make("th", { scope: "row" }, scopeButton(".name", suite, null, {}, suite.name), suite.error && make(
      "span.status.bad", { title: suite.error }, sign("error"), "not loaded",
    )),
    targets.map((target) => scoreCell(suite, target)),
    !hasTargets && make("td.time", {}, duration(suite.ms)),
  );
}

const matrix = new PagedTable(find("#matrix"), {
  size: innerHeight < 900 || causes.length ? 5 : 10,
  head: () => make(
    "tr", {},
    make("th", { scope: "col" }, "Suite"),
    targets.map(scoreHeading),
    !hasTargets && make("th.time", { scope: "col" }, "Time"),
  ),
  row: suiteRow,
});
