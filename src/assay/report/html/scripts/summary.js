// The verdict, and what went wrong or was left out around the cases.

function problemLine([message, help]) {
  return make("div.line", {}, make("div.code", {}, message), help && make("div.quiet", {}, `help: ${help}`));
}

function maskedLine([name, reason]) {
  return make("div.line", {}, make("span.code", {}, name), " ", make("span.quiet", {}, texts[reason]));
}

function noteCard(tone, title, items, render) {
  if (!items.length) return null;
  return make(`section.card.note.${tone}`, {}, fold(title, () => batches(items, 50, render), tone === "bad"));
}

function showSummary() {
  document.title = [run.verdict, run.project, "assay"].filter(Boolean).join(" · ");
  find("#top").className = run.tone;
  fill(find("#verdict"), sign({ good: "pass", bad: "fail", warn: "error" }[run.tone]), run.verdict);
  fill(find("#explanation"), run.explanation);
  const facts = [
    plural(cases.length, "case") + (hasTargets ? ` on ${plural(targets.length, "target")}` : ""),
    run.shard && `shard ${run.shard.join("/")}`,
    duration(run.duration),
    run.started && dateAndTime(run.started),
    `exit status ${run.exitCode}`,
  ];
  fill(
    find("#run-facts"),
    run.project && make("b", { title: `run ${run.id}` }, run.project),
    facts.map((fact) => fact && make("span", {}, fact)),
  );
  const masked = listed("masked");
  fill(
    find("#problems"),
    noteCard("bad", plural(run.errors.length, "error"), run.errors, problemLine),
    noteCard("warn", plural(run.warnings.length, "warning"), run.warnings, problemLine),
    noteCard("neutral", `${plural(masked.length, "masked case")}, not run`, masked, maskedLine),
  );
}
