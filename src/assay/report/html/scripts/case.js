// One result in full.

/** The result in the case view. */
let opened = null;

function rerunLine({ case: { command, options }, target }) {
  const parts = [command, target.name !== null && `--target ${shellWord(target.name)}`, options];
  return commandLine(parts.filter(Boolean).join(" "), "Runs it again, from the project root");
}

function factsLine(result) {
  const facts = [
    result.case.format,
    result.place,
    duration(result.ms),
    result.cpuMs && `CPU ${duration(result.cpuMs)}`,
    result.memoryKiB && `${(result.memoryKiB / 1024).toFixed(1)} MiB`,
    result.exitCode !== null && `exit code ${result.exitCode}`,
    result.worker !== null && `worker ${result.worker}`,
    result.attempt > 1 && `attempt ${result.attempt}`,
    result.reused && "reused from an earlier run",
    result.isFixture && "a fixture",
    result.unlisted && `ended as ${result.unlisted}`,
  ];
  return make("p.facts", {}, facts.map((fact) => fact && make("span", {}, fact)));
}

/** Its cause, where it shares that with other cases. */
function causeLine({ cause, isSmallest, isStopped }) {
  if (!cause || cause.results.length === 1) return null;
  const count = number(cause.results.length);
  const link = make("a", { href: addressOf({ ...NO_FILTER, cause: cause.id }) }, cause.summary);
  if (isStopped) return make("p.of-cause", {}, "Not run because of: ", link);
  return make("p.of-cause", {}, `${isSmallest ? "The smallest" : "One"} of ${count} cases with this cause: `, link);
}

const VERDICT_LETTERS = { p: ["good", "pass"], f: ["bad", "fail"], r: ["warn", "flaky"] };

function flakyLine({ flaky, history = "" }) {
  const verdicts = [...history].map((letter) => VERDICT_LETTERS[letter]).filter(Boolean);
  const label = `Oldest first: ${verdicts.map(([, word]) => word).join(", ")}`;
  const signs = verdicts.map(([tone, word]) => make(`span.status.${tone}`, {}, sign(word)));
  const strip = signs.length > 1 && make("span.verdicts", { role: "img", "aria-label": label, title: label }, signs);
  return make("p.reason.warn", {}, `flaky: ${flaky} `, strip);
}

// An input with longer lines would be hard to read in a column beside the differences.
const NARROW_INPUT = 60;

function inputBox({ input, place }) {
  const [title, text] = input.map((index) => texts[index]);
  const rest = `The whole of it is in the test's files${place ? `, at ${place}` : ""}.`;
  const isWide = text.split("\n").some((line) => line.length > NARROW_INPUT);
  return make(
    isWide ? "div.input.wide" : "div.input", {},
    make("h3", {}, title || "Input"), jsonBlock(text), cutNote(text, rest),
  );
}

/** `rerun` comes after what went wrong, and before the bulk. */
function attemptParts(result, rerun) {
  const { reason, input, differences, evidence = [], warnings, measurements, stdout, stderr, directory } = result;
  const failed = evidence.filter(hasFailed);
  const others = evidence.filter((item) => !hasFailed(item));
  const evidenceFold = (item, open) => fold(texts[item[1]], () => evidenceBody(item, result), open);
  // Of a crash, stderr is all that tells what went wrong.
  const complaint = input && !differences && !failed.length && stderr
    && make("div.complaint", {}, make("h3", {}, "stderr"), logBlock(stderr, result));
  const asked = [input && inputBox(result), differences && differenceList(result), complaint];
  return [
    reason && make(`p.reason.${result.tone}`, {}, reason),
    result.flaky && flakyLine(result),
    asked.some(Boolean) && make("div.asked", {}, asked),
    failed.map((item) => evidenceFold(item, true)),
    warnings?.map((warning) => make("p.reason.warn", {}, `warning: ${texts[warning]}`)),
    rerun,
    measurements && fold("Measurements", () => measurementList(measurements), true),
    others.map((item, index) => evidenceFold(item, !failed.length && index < 10)),
    stderr && !complaint && fold("stderr", () => logBlock(stderr, result), true),
    stdout && fold("stdout", () => logBlock(stdout, result), true),
    directory && fold("Directory", () => textBlock(directory)),
  ];
}

function earlierAttempts(result) {
  return result.case.retried.filter((attempt) => attempt.target === result.target).map((attempt) => fold(
    [`Attempt ${attempt.attempt} `, statusLabel(attempt)], () => [factsLine(attempt), attemptParts(attempt)],
  ));
}

function targetTabs(result) {
  const tabs = result.case.results.map((other) => make(
    `a.chip.${other.tone}`,
    {
      href: linkTo(other), "data-key": keyOf(other), "aria-current": other === result ? "true" : null,
      "aria-label": `${targetTitle(other.target)}: ${other.status}`,
    },
    sign(other.status), targetTitle(other.target),
  ));
  return make("nav.tabs", { "aria-label": "This case on each target" }, tabs);
}

/** Without a result, `absence` says why. */
function showCase(result, absence) {
  const view = find("#case");
  const back = make("a.back", { href: addressOf(filter) }, "← All cases");
  opened = result;
  if (!result) return fill(view, back, make("p.empty", {}, absence));
  fill(
    view,
    back,
    make("div.title", {}, make("h2", {}, make("a", { href: linkTo(result) }, result.case.name)), statusLabel(result)),
    factsLine(result),
    hasTargets && targetTabs(result),
    causeLine(result),
    attemptParts(result, rerunLine(result)),
    earlierAttempts(result),
  );
  view.scrollTop = 0;
}
