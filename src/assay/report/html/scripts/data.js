// The run, read from the blocks that page.py wrote. cases.py gives the order of each row.

const blocks = (name) => [...document.querySelectorAll(`script[data-block="${name}"]`)];
const listed = (name) => blocks(name).flatMap((block) => JSON.parse(block.textContent));

const [run] = listed("run");
const texts = listed("texts");
const imageBlocks = blocks("image");

const differences = listed("differences");
const storedRuns = listed("runs").map(([id, started]) => ({ id, started }));
const causes = listed("causes").map((cause) => ({ ...cause, results: [], smallest: null }));
const causesById = new Map(causes.map((cause) => [cause.id, cause]));

// A `key` is what stands for it in the address.
const targets = listed("targets").map((name, index) => ({ name, key: name ?? "", index, score: null }));
const suites = listed("suites").map(([name, key, error], index) => ({
  name: name || "(no suite)", key, error, index, scores: [], ms: 0, severity: error ? -1 : Infinity,
}));
const hasTargets = targets.some((target) => target.name !== null);

const namesakes = new Map();
const cases = listed("cases").map(([name, suite, format, command, options]) => {
  namesakes.set(name, (namesakes.get(name) ?? 0) + 1);
  return {
    name, nth: namesakes.get(name), suite: suites[suite], format: texts[format],
    command: command || `assay run ${name}`, options: texts[options], results: [], retried: [],
  };
});

function readResult(row) {
  const [
    testCase, target, status, flags, reason, start, ms, worker, attempt, cpuMs, memoryKiB, exitCode,
    stdout, stderr, particulars,
  ] = row;
  const result = {
    case: cases[testCase], target: targets[target], status: texts[status], reason: texts[reason],
    bad: Boolean(flags & 1), isFixture: Boolean(flags & 2),
    isStopped: Boolean(flags & 4), isSmallest: Boolean(flags & 8), isWanted: true,
    start, ms, worker, attempt, cpuMs, memoryKiB, exitCode,
    stdout: texts[stdout], stderr: texts[stderr], ...particulars,
  };
  result.cause = causesById.get(result.causeId);
  result.differences = result.differenceNumbers?.map((index) => differences[index]);
  result.tone = toneOf(result);
  return result;
}

const results = listed("results").map(readResult);
const retried = listed("retried").map(readResult);
for (const attempt of retried) attempt.case.retried.push(attempt);
for (const result of results) {
  result.case.results.push(result);
  result.case.suite.ms += result.ms;
  result.cause?.results.push(result);
  if (result.isSmallest) result.cause.smallest = result;
}
for (const [suite, target, score] of listed("scores")) {
  if (suite === null) targets[target].score = score;
  else suites[suite].scores[target] = score;
}

/** `{uri}` or `{problem}`. Images are large, so each is read only when shown. */
function image(index) {
  const entry = JSON.parse(imageBlocks[index].textContent);
  return "same" in entry ? image(entry.same) : entry;
}

// What was blocked or cancelled comes after what failed.
const SEVERITY = { bad: 0, stopped: 1, warn: 2, known: 3, neutral: 4, good: 4 };
const severityOf = (result) => SEVERITY[result.isStopped ? "stopped" : result.tone];
const severity = (some) => some.reduce((worst, result) => Math.min(worst, severityOf(result)), SEVERITY.good);
const worstOf = (some) => some.find((result) => severityOf(result) === severity(some));
const collator = new Intl.Collator("en", { numeric: true });
const worstThenByName = (a, b) => a.severity - b.severity || collator.compare(a.name, b.name);
for (const testCase of cases) {
  testCase.results.sort((a, b) => a.target.index - b.target.index || b.bad - a.bad);
  testCase.severity = severity(testCase.results);
  testCase.suite.severity = Math.min(testCase.suite.severity, testCase.severity);
}
cases.sort(worstThenByName);
suites.sort(worstThenByName);
