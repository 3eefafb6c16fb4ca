"""The evidence of a whole run, in `results/<run>[/<target>]/<id>`: a result for each scenario, and a summary."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from assay import AssayError, Event, Problem, Result, RunEnding, RunStarted, Session, Status, TestCase, TestSpec
from assay.files.paths import from_here
from assay.files.writing import write_atomically
from assay.formats.desktop.evidence import documents, pages
from assay.formats.desktop.evidence.documents import Document
from assay.formats.desktop.options import CATEGORY
from assay.formats.desktop.outcome import Decision, Judged, ScenarioOutcome
from assay.formats.desktop.scenario import Scenario
from assay.formats.desktop.settings import settings_of

_ATTEMPT = "attempt-"
_PLACES = "desktop_evidence"
_REMEDY = "name a folder that can be written to, as `results` under [desktop] in assay.toml"

_RUN_ID = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(-\d+)?")


class _ScenarioFolder(NamedTuple):
    """A scenario's folder, short of its target."""

    run_folder: str
    name: str

    def within_run(self, target: str | None) -> str:
        return os.path.join(target or "", self.name)

    def folder(self, target: str | None) -> str:
        return os.path.join(self.run_folder, self.within_run(target))


def subscribe_evidence(session: Session) -> None:
    session.subscribe(_EvidenceWriter(session))


def folder_for(case: TestCase) -> str:
    """The folder for this attempt. What the one before left is moved into `attempt-N` there."""
    place: _ScenarioFolder | None = case.shared.get(_PLACES, {}).get(case.spec.id)
    if place is None:
        raise AssayError("there is no folder for its evidence", help=_REMEDY)
    folder = place.folder(case.target.name if case.target else None)
    os.makedirs(folder, exist_ok=True)
    earlier = os.path.join(folder, f"{_ATTEMPT}{case.attempt - 1}")
    for name in os.listdir(folder):
        if not name.startswith(_ATTEMPT):
            os.renames(os.path.join(folder, name), os.path.join(earlier, name))
    return folder


def write_result(folder: str, run: Document) -> None:
    documents.write_text(folder, "result.md", pages.result_page(run))
    documents.write_json(folder, "result.json", run)


def folder_name(scenario_id: str) -> str:
    return scenario_id.replace("/", "-").lstrip(".") or "scenario"


def write_summary(folder: str, started: float, category: str | None, runs: Sequence[Document]) -> None:
    """Into a run's folder, which becomes the latest."""
    results, run_id = os.path.split(folder)
    summary = documents.summary_document(run_id, started, category, runs)
    documents.write_json(folder, "summary.json", summary)
    documents.write_text(folder, "report.md", pages.report_page(summary))
    point_latest_at(results, run_id)


class _EvidenceWriter:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._specs: dict[str, TestSpec] = {}
        self._places: dict[str, _ScenarioFolder] = {}
        self._run_id = ""

    def __call__(self, event: Event) -> None:
        try:
            if isinstance(event, RunStarted):
                self._specs = {spec.id: spec for spec, _ in event.jobs if spec.format == "desktop"}
                if self._specs:
                    self._open()
            elif isinstance(event, RunEnding) and self._places:
                self._close(event.report.results)
        except OSError as error:
            path = from_here(error.filename) if error.filename else None
            self._session.error(Problem(f"the evidence could not be written: {error.strerror}", path, help=_REMEDY))

    def _open(self) -> None:
        session = self._session
        settings = settings_of(session.request)
        results = {spec.id: os.path.realpath(settings.results_for(spec.path)) for spec in self._specs.values()}
        self._run_id = claim_run_id(set(results.values()), session.report.started)
        taken: set[_ScenarioFolder] = set()
        for spec in self._specs.values():
            # Scenarios in different folders may share an id.
            name, number = folder_name(spec.settings["scenario"]["id"]), 1
            place = _ScenarioFolder(os.path.join(results[spec.id], self._run_id), name)
            while place in taken:
                number += 1
                place = place._replace(name=f"{name}-{number}")
            taken.add(place)
            self._places[spec.id] = place
        session.share(_PLACES, self._places)

    def _close(self, results: Sequence[Result]) -> None:
        by_key = {result.key: result for result in results}
        runs: dict[str, list[Document]] = {}
        for result in results:
            if place := self._places.get(result.id):
                run = self._settled(result, place.folder(result.target), by_key)
                where = {"folder": place.within_run(result.target), "target": result.target}
                runs.setdefault(place.run_folder, []).append(run | where)
        category = self._session.request.option(CATEGORY)
        for folder, its_runs in runs.items():
            write_summary(folder, self._session.report.started, category, its_runs)
            self._session.note(f"desktop evidence: {from_here(folder)}")

    def _settled(self, result: Result, folder: str, results: Mapping[tuple[str, str | None], Result]) -> Document:
        """What the scenario's result.json says, once it agrees with how the case ended."""
        run = read_result(folder)
        if run is None:
            outcome = self._without_verdict(result, results)
            run = documents.run_document(self._run_id, outcome, self._session.request.secrets.hide)
            os.makedirs(folder, exist_ok=True)
            write_result(folder, run)
        elif run["status"] == "PASS" and result.status is not Status.PASS:
            status = "FAIL" if result.status in (Status.FAIL, Status.DIFF) else "BLOCKED"
            run |= {"status": status, "reason": _reason(result)}
            write_result(folder, run)
        if result.status is Status.PASS and run["status"] != "PASS":
            message = f"{result.label} ended as pass, but its evidence says {run['status']}"
            self._session.error(Problem(message, from_here(folder)))
        return run

    def _without_verdict(self, result: Result, results: Mapping[tuple[str, str | None], Result]) -> ScenarioOutcome:
        spec = self._specs[result.id]
        scenario = Scenario.from_data(spec.settings["scenario"])
        # A dependency that is not in this run has its result from an earlier one.
        upstream = [results.get((link.id, result.target)) for link in spec.dependencies]
        let_down = result.worker is None and any(not one or one.status is not Status.PASS for one in upstream)
        skipped = result.status is Status.SKIP or (result.status is Status.BLOCKED and let_down)
        started = result.started or self._session.report.started
        undecided = Decision(None, "the scenario reached no verdict")
        return ScenarioOutcome(
            scenario_id=scenario.id,
            category=scenario.category,
            started=started,
            ended=started + result.duration_ms / 1000,
            status="SKIPPED" if skipped else "BLOCKED",
            reason=_reason(result),
            criteria=[Judged(criterion.text, criterion.line, undecided) for criterion in scenario.criteria],
        )


def _reason(result: Result) -> str:
    return result.reason or f"it ended as {result.status}"


def read_result(folder: str) -> Document | None:
    try:
        with open(os.path.join(folder, "result.json"), "rb") as stream:
            run: Document = json.load(stream)
    except (FileNotFoundError, ValueError):
        return None
    return run


def claim_run_id(results_folders: Collection[str], started: float) -> str:
    """Make a run's folder, under one name, in each of the folders."""
    stamp = time.strftime("%Y-%m-%dT%H-%M-%S", time.gmtime(started))
    for results in results_folders:
        os.makedirs(results, exist_ok=True)
    names = itertools.chain([stamp], (f"{stamp}-{number}" for number in itertools.count(2)))
    return next(name for name in names if _claim([os.path.join(results, name) for results in results_folders]))


def _claim(folders: list[str]) -> bool:
    for index, folder in enumerate(folders):
        try:
            os.mkdir(folder)
        except FileExistsError:
            for made in folders[:index]:
                os.rmdir(made)
            return False
    return True


def run_id_of(folder: str) -> str:
    """Of a scenario's folder."""
    above = os.path.dirname(folder).split(os.sep)[::-1]
    return next(filter(_RUN_ID.fullmatch, above[:2]), above[0])


def _run_named_by(latest: str) -> str | None:
    name = ""
    if os.path.islink(latest):
        name = os.readlink(latest)
    elif os.path.isfile(latest):
        with contextlib.suppress(OSError), open(latest, errors="replace") as file:
            name = file.read(100).strip()
    return name if _RUN_ID.fullmatch(name) else None


def _start_of(run_id: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", run_id)))


def point_latest_at(results: str, run_id: str) -> None:
    """Unless `latest` is not of our making, or names a run that started later and is still there."""
    latest, new = os.path.join(results, "latest"), os.path.join(results, f".latest-{run_id}")
    if os.path.lexists(latest):
        if not (present := _run_named_by(latest)):
            return
        if _start_of(present) > _start_of(run_id) and os.path.isdir(os.path.join(results, present)):
            return
    try:
        os.symlink(run_id, new, target_is_directory=True)
    except OSError:
        # Without symbolic links, `latest` is a file that holds the run's id.
        write_atomically(new, f"{run_id}\n".encode(), durable=False)
    try:
        os.replace(new, latest)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(new)
        raise OSError(error.errno, error.strerror, latest) from None
