"""The rules as the cases of an ordinary run. A fixture inspects the server, and each case looks up its rule."""

import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Iterable

import assay
from assay import Status, Verdict
from assay.files.search_paths import from_the_root
from assay.formats.mcp import CHECK, CHECK_SURVEYS
from assay.formats.mcp.check.inspection import inspect
from assay.formats.mcp.check.survey import ANOTHER_FAULT, CALL_PREFIX, RESPONDS, Inspection, Survey
from assay.formats.mcp.instance import TRANSCRIPT, ServerInstance
from assay.protocols.mcp.rules.catalogue import RULES
from assay.protocols.mcp.rules.rule import Level
from assay.protocols.mcp.server import Launch

SUITE = "mcp check"
NO_OCCASION = "no occasion to apply"
NEEDS_CALL = "needs --call"
NEEDS_SESSION = "needs a second session"

_RULES_OF_CALLS = ("tools/call-result", "tools/structured-content", "tools/validates-arguments", "tools/flags-refusals")

Surveys = dict[str | None, Survey]


class RuleSource(assay.Source):
    """The catalogue's rules and the named calls, for each revision that was asked for."""

    format = "mcp"

    def __init__(self, root: str) -> None:
        folder = assay.Folder(root, {}, root, root, named=True, warn=lambda problem: None)
        super().__init__(folder, os.path.join(root, SUITE))

    def collect(self, context: assay.Collection) -> Iterable[assay.UnresolvedSpec]:
        inspection: Inspection = context.request.option(CHECK)
        keys = dict.fromkeys([RESPONDS, *RULES, *(CALL_PREFIX + name for name, _ in inspection.calls)])
        surveys = assay.FixtureSpec(CHECK_SURVEYS, "the inspection", assay.Scope.GROUP)
        for revision in inspection.revisions:
            for key in keys:
                name = f"{key}@{revision}" if len(inspection.revisions) > 1 else key
                yield assay.UnresolvedSpec(
                    name=name,
                    id=hashlib.sha256(f"{SUITE}/{name}".encode(errors="replace")).hexdigest(),
                    tags=[RULES[key].level.value] if key in RULES else [],
                    group=assay.Group(SUITE, stateful=False),
                    fixtures=[surveys],
                    # The run's one argument, which so selects every case.
                    inputs=[os.devnull],
                    settings={"check": key, "revision": revision},
                )


class Inspections(assay.Fixture):
    """Inspects a target's server once in each revision."""

    def __init__(self, context: assay.FixtureContext) -> None:
        self._context = context

    def setup(self) -> Surveys:
        context = self._context
        inspection: Inspection = context.request.option(CHECK)
        # It gives a target's command its ${tmp} and ${port}.
        instance = ServerInstance({}, SUITE, request=context.request, env=context.env, processes=context.processes)
        with contextlib.closing(instance):
            launch = self._launch(inspection.launch, instance)
            context.request.secrets.add(launch.secrets())
            return {
                revision: inspect(inspection, launch, revision, context.processes) for revision in inspection.revisions
            }

    def _launch(self, given: Launch, instance: ServerInstance) -> Launch:
        target = self._context.target
        launch = dataclasses.replace(given, on_issue=self._context.request.secrets.add)
        if target is None:
            return launch
        of_target = from_the_root(target.env, os.environ, self._context.request.root)
        launch = dataclasses.replace(launch, env={**given.env, **of_target})
        words = target.settings.get("server", ())
        if len(words) == 1 and words[0].startswith(("http://", "https://")):
            return dataclasses.replace(launch, command=(), url=words[0])
        if words:
            own = instance.launch_for(target)
            env = {**own.env, **launch.env}
            if own.url:
                env["PORT"] = instance.port
            return dataclasses.replace(launch, command=own.command, url=own.url, env=env, type=None)
        if not (launch.command or launch.url):
            remedy = "give it a `server`, or name a server after `--`"
            raise assay.AssayError(f"the target {target.name} names no server", help=remedy)
        return launch


class RulePolicy(assay.ExecutionPolicy):
    """Gives one rule, or one named tool, its verdict from the survey."""

    def execute(self, case: assay.TestCase) -> Verdict:
        inspection: Inspection = case.request.option(CHECK)
        surveys: Surveys = case.fixtures[CHECK_SURVEYS]
        key, survey = case.spec.settings["check"], surveys[case.spec.settings["revision"]]
        if survey.is_unspoken and inspection.skips_unspoken and any(each.heading for each in surveys.values()):
            return Verdict(Status.SKIP, f"the server does not speak {survey.revision}")
        case.details["check"] = {"key": key, "revision": case.spec.settings["revision"]}
        case.details["rerun_command"] = list(inspection.command_line)
        if key == RESPONDS:
            case.details["check"]["heading"] = survey.heading
        if key in RULES:
            case.details["check"]["link"] = RULES[key].link(survey.revision)
            if reason := survey.why_not(key):
                return Verdict(Status.SKIP, reason)
        if key in survey.problems:
            return _broken(case, key, survey)
        if key in survey.interrupted or not (survey.is_complete or key in survey.applied):
            return Verdict(Status.BLOCKED, survey.interrupted.get(key, ANOTHER_FAULT))
        if key in survey.needs_session:
            return Verdict(Status.SKIP, NEEDS_SESSION)
        if key in survey.applied:
            return Verdict(Status.PASS)
        if key == "process/no-leaks":
            return Verdict(Status.SKIP, "needs a command")
        return Verdict(Status.SKIP, NEEDS_CALL if key in _RULES_OF_CALLS and not inspection.calls else NO_OCCASION)


def _broken(case: assay.TestCase, key: str, survey: Survey) -> Verdict:
    problems = survey.problems[key]
    case.details["check"]["problems"] = problems
    if key in RULES and RULES[key].level is not Level.MUST:
        for problem in problems:
            case.warn(problem)
        return Verdict(Status.PASS)
    case.stderr = survey.stderr
    if key in RULES:
        case.set_input("rule", f"{RULES[key].summary}\n{RULES[key].link(survey.revision)}")
    if key in survey.transcripts:
        case.details["excerpt"] = {"title": TRANSCRIPT, "text": survey.transcripts[key]}
    if not survey.heading:
        raise assay.BrokenTest("\n".join(problems))
    return Verdict(Status.FAIL, "\n".join(problems))
