// The causes of the bad cases, largest first. Each is a filter too.

const FIRST_CAUSES = 5;
const MORE_CAUSES = 25;
const NAMED_STOPPED = 3;

function resultLink(result, key) {
  const label = result.case.name + (hasTargets ? ` [${targetTitle(result.target)}]` : "");
  const href = result.isWanted ? linkTo(result) : addressOf(NO_FILTER, result);
  return make("a", { href, "data-key": `${key} ${keyOf(result)}` }, label);
}

/** The cases that a cause kept from running. */
function stoppedLine(cause, status) {
  const stopped = cause.results.filter((result) => result.isStopped && result.status === status);
  if (!stopped.length) return null;
  const named = stopped.slice(0, NAMED_STOPPED).map((result, index) => [index && ", ", resultLink(result, status)]);
  const href = addressOf({ ...NO_FILTER, cause: cause.id, status: [status] });
  const more = stopped.length - named.length;
  return make(
    "p.stopped", {}, `↳ ${number(stopped.length)} ${status} by it: `, named,
    more && [" and ", make("a", { href, "data-key": href }, `${number(more)} more`)],
  );
}

/** A chosen cause stands alone, so that its cases are listed close beneath it. */
function chooseCause(id) {
  const key = id ?? filter.cause;
  setFilter({ cause: id });
  find(`#causes [data-key="${CSS.escape(key)}"]`)?.focus();
}

function causeItem(cause, matching) {
  const chosen = filter.cause === cause.id;
  const onclick = () => chooseCause(chosen ? null : cause.id);
  const all = plural(cause.results.length, "case");
  const count = matching === cause.results.length ? all : `${number(matching)} of ${all}`;
  const facts = [
    [cause.results.length > 1 && "smallest: ", resultLink(cause.smallest, "smallest")],
    cause.targets.length && `on ${cause.targets.join(", ")}`,
    cause.common.length && `in common: ${cause.common.join("; ")}`,
  ];
  return make(
    chosen ? "li.cause.chosen" : "li.cause", {},
    button(
      ".summary", { "data-key": cause.id, "aria-pressed": chosen, title: "Lists only these cases", onclick },
      make("span.count.bad", {}, count), " ", make("span", {}, cause.summary),
    ),
    make("p.facts", {}, facts.map((fact) => fact && make("span", {}, fact))),
    ["blocked", "cancelled"].map((status) => stoppedLine(cause, status)),
    commandLine(cause.command, "Runs all of its cases again, from the project root"),
  );
}

let causesShown = FIRST_CAUSES;

/** `counts` says how many of each cause's cases meet the other filters. */
function showCauses(counts) {
  const isChosen = filter.cause !== null;
  const matching = causes.filter((cause) => (isChosen ? cause.id === filter.cause : counts.has(cause)));
  const shown = matching.slice(0, causesShown);
  const showMore = () => {
    const firstNew = causesShown;
    causesShown += MORE_CAUSES;
    showCauses(counts);
    document.querySelectorAll("#causes .summary")[firstNew].focus();
  };
  const bad = causes.reduce((sum, cause) => sum + cause.results.length, 0);
  const hidden = causes.length - matching.length;
  const left = matching.length - shown.length;
  fill(
    find("#causes"),
    make(
      "h2", {}, `${plural(causes.length, "cause")} of ${plural(bad, "bad case")}`,
      hidden && make("span.quiet", {}, `; the filters hide ${number(hidden)}`),
    ),
    make("ol", {}, shown.map((cause) => causeItem(cause, counts.get(cause) ?? 0))),
    left && button(".more", { onclick: showMore }, `Show more (${number(left)} left)`),
    isChosen && hidden && button(".more", { onclick: () => chooseCause(null) }, "Show all causes"),
  );
}
