"""`assay desktop review`: a person accepts or rejects what a model or an assistant has proposed."""

from __future__ import annotations

import glob
import hashlib
import os
import sys
from collections.abc import Collection, Iterator, Sequence

import click

from assay import AssayError, ExitStatus, Request
from assay.files.paths import from_here
from assay.files.terminal import one_line, plural, print_lines, print_problems
from assay.formats.desktop.catalog import ScenarioCatalog
from assay.formats.desktop.evidence import proposal_text
from assay.formats.desktop.evidence.folders import folder_name, read_result
from assay.formats.desktop.outcome import Proposal
from assay.formats.desktop.recordings import plan_path
from assay.formats.desktop.replay.plan import ReplayPlan
from assay.formats.desktop.settings import settings_of

ALL = "all"
_NOT_RUN = "no run has shown this yet: `assay run` adds what was seen, the pictures and the marks"


class ScenarioReview:
    """One scenario's proposals, as they were when its plan was read. Only that content is ever accepted."""

    def __init__(self, path: str, scenario_id: str, plan: ReplayPlan, request: Request) -> None:
        self.keys = {plan.id_of(key): key for key in plan.proposals}
        self.id = hashlib.sha256(" ".join(["scenario", *self.keys]).encode()).hexdigest()[:8]
        """Stands for all of them together."""
        self._name = one_line(from_here(path))
        self._plan = plan
        self._request = request
        self._notes = _latest_notes(settings_of(request).results_for(path), scenario_id, self.keys)

    def show(self, ids: Collection[str]) -> None:
        lines = [f"{self.id}  {self._name}: {plural(len(self.keys), 'proposal')}"]
        trials = [self._notes[name][0].trial if name in self._notes else _NOT_RUN for name in ids]
        lines += [f"          {one_line(trial)}" for trial in dict.fromkeys(trials)]
        for name in ids:
            lines += ["", *self.lines_of(name)]
        print_lines([*lines, ""])

    def lines_of(self, name: str) -> list[str]:
        proposal, folder = self._plan.describe(self.keys[name]), ""
        if name in self._notes:
            # What would be accepted always comes from the plan, whatever the results say.
            noted, folder = self._notes[name]
            proposal = proposal._replace(
                seen=noted.seen, pictures=noted.pictures, held_before=noted.held_before, held_without=noted.held_without
            )
        details = proposal_text.details(proposal, folder, os.path.relpath(self._request.root))
        lines = [f"  {proposal_text.heading(proposal)}", *(f"    {line}" for line in details)]
        return list(map(self._request.secrets.hide, lines))

    def settle(self, *, accept: Collection[str] = (), reject: Collection[str] = ()) -> None:
        invalid = [name for name in accept if self._plan.describe(self.keys[name]).refusal]
        accepted = [self.keys[name] for name in accept if name not in invalid]
        self._plan.accept(accepted)
        self._plan.reject([self.keys[name] for name in reject])
        self._plan.save(self._request.secrets, update=True)
        print_lines([f"{self._name}: {len(accepted)} accepted, {len(reject)} rejected"])
        if invalid:
            message = f"an invalid lesson cannot be accepted: {', '.join(invalid)}"
            raise AssayError(message, from_here(self._plan.path), help="correct it there, or reject it")


def review(request: Request, *, accept: Sequence[str], reject: Sequence[str], only_list: bool) -> int:
    catalog, settings = ScenarioCatalog(request), settings_of(request)
    reviews, problems = [], []
    for path in catalog.files(request.paths):
        if not os.path.lexists(plan_path(path, settings)):
            continue
        try:
            scenario, plan = catalog.read(path)
        except AssayError as error:
            problems.append(error.problem)
            continue
        if plan.proposals:
            reviews.append(ScenarioReview(path, scenario.id, plan, request))
    print_problems(problems, ())
    if accept or reject:
        _settle_by_flags(reviews, accept, reject)
    if not reviews:
        print_lines(["There is nothing to review."])
    elif not (accept or reject):
        if only_list or not (sys.stdin.isatty() and sys.stdout.isatty()):
            _list(reviews)
        else:
            _ask(reviews)
    return ExitStatus.BAD_INPUT if problems else ExitStatus.GOOD


def _list(reviews: Sequence[ScenarioReview]) -> None:
    for each in reviews:
        each.show(each.keys)
    print_lines(["Give --accept or --reject the id of a proposal, the id of a scenario, or `all`."])


def _settle_by_flags(reviews: Sequence[ScenarioReview], accept: Sequence[str], reject: Sequence[str]) -> None:
    """A proposal's own id goes before its scenario's, and that before `all`."""
    known = {name for each in reviews for name in (each.id, *each.keys)}
    if unknown := [name for name in (*accept, *reject) if name not in {*known, ALL}]:
        remedy = "an id changes with what it stands for: see the proposals again with --list"
        raise AssayError(f"no proposal has the id {unknown[0]!r}, so nothing was changed", help=remedy)
    if both := sorted(set(accept) & set(reject)):
        raise AssayError(f"{both[0]} cannot be both accepted and rejected", help="give it to one of the two flags")
    for each in reviews:
        accepted, rejected = [], []
        for name in each.keys:
            nearest = next((word for word in (name, each.id, ALL) if word in (*accept, *reject)), None)
            if nearest in accept:
                accepted.append(name)
            elif nearest in reject:
                rejected.append(name)
        if accepted or rejected:
            each.show([*accepted, *rejected])
            each.settle(accept=accepted, reject=rejected)


def _ask(reviews: Sequence[ScenarioReview]) -> None:
    for index, each in enumerate(reviews):
        each.show(each.keys)
        question = "[a]ccept these, [r]eject these, take them [o]ne by one, see [e]very scenario, [s]kip or [q]uit"
        answer = _prompt(question, "aroesq")
        if answer == "q":
            return
        if answer == "e":
            _ask_about_all(reviews[index:])
            return
        if answer == "o":
            _ask_one_by_one(each)
        else:
            _apply(answer, each, each.keys)


def _ask_about_all(reviews: Sequence[ScenarioReview]) -> None:
    for each in reviews[1:]:
        each.show(each.keys)
    answer = _prompt(f"For {plural(len(reviews), 'scenario')}: [a]ccept all, [r]eject all or [q]uit", "arq")
    for each in reviews:
        _apply(answer, each, each.keys)


def _ask_one_by_one(scenario: ScenarioReview) -> None:
    for name in scenario.keys:
        print_lines(["", *scenario.lines_of(name)])
        _apply(_prompt("[a]ccept, [r]eject or [s]kip", "ars"), scenario, [name])


def _prompt(question: str, letters: str) -> str:
    return str(click.prompt(question, type=click.Choice(list(letters), case_sensitive=False), show_choices=False))


def _apply(answer: str, scenario: ScenarioReview, ids: Collection[str]) -> None:
    if answer == "a":
        scenario.settle(accept=ids)
    elif answer == "r":
        scenario.settle(reject=ids)


def _latest_notes(results: str, scenario_id: str, ids: Collection[str]) -> dict[str, tuple[Proposal, str]]:
    """What the latest run to have each proposal noted of it, and that run's folder for the scenario."""
    notes: dict[str, tuple[Proposal, str]] = {}
    for folder in _result_folders(results, scenario_id):
        if len(notes) == len(ids):
            break
        for document in (read_result(folder) or {}).get("proposals", ()):
            if document["id"] in ids:
                notes.setdefault(document["id"], (proposal_text.from_document(document), from_here(folder)))
    return notes


def _result_folders(results: str, scenario_id: str) -> Iterator[str]:
    """The latest first."""
    name = glob.escape(folder_name(scenario_id))
    runs = os.path.join(glob.escape(results), "[0-9]*")
    files = [*glob.glob(f"{runs}/{name}*/result.json"), *glob.glob(f"{runs}/*/{name}*/result.json")]
    return map(os.path.dirname, sorted(files, key=os.path.getmtime, reverse=True))
