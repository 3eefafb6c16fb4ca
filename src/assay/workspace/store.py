"""What the workspace holds, read and written in whole records."""

from __future__ import annotations

import contextlib
import dataclasses
import fcntl
import json
import os
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import Any, Literal

from assay.files.paths import absolute
from assay.model.events import CaseFinished
from assay.model.problems import Problem
from assay.model.records import each, fields_of, freeze, restore
from assay.model.report import Report
from assay.model.request import CollectOptions
from assay.model.results import FAILED_RUN, PASSED, REMEMBERED, RETRIED, Key, Latest, Result, is_flaky, letter
from assay.model.specs import Job, Masked, Plan, Suite, TestSpec
from assay.model.status import Status
from assay.workspace.database import open_for_reading, open_for_writing, transaction, workspace_errors
from assay.workspace.layout import last_gap

_READ_AT_ONCE = 100
_encode = json.JSONEncoder(default=fields_of, separators=(",", ":"), check_circular=False).encode


def _encode_specs(specs: list[TestSpec]) -> str:
    """A suite's specs are much alike, so each after the first has only the fields in which it differs from the last."""
    return _encode([fields_of(spec, earlier) for earlier, spec in pairwise([None, *specs]) if spec])


def _decode_specs(text: str) -> list[TestSpec]:
    specs: list[TestSpec] = []
    for data in json.loads(text):
        specs.append(TestSpec.from_data(data, specs[-1] if specs else None))
    return specs


class Store:
    def __init__(self, directory: str, connection: sqlite3.Connection) -> None:
        self.directory = directory
        self.connection = connection
        self._sign_of_life: tuple[str, int] | None = None

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):
            self.connection.close()
        if self._sign_of_life:
            with contextlib.suppress(OSError):
                os.unlink(self._sign_of_life[0])
            os.close(self._sign_of_life[1])

    def run_directory(self, run_id: str) -> str:
        return os.path.join(self.directory, "runs", run_id)

    def cache(self, plan: Plan) -> None:
        """Store the plan's suites, and forget the latest results of cases that they no longer have."""
        by_suite: defaultdict[str, list[TestSpec]] = defaultdict(list)
        for spec in plan.collected:
            by_suite[spec.suite].append(spec)
        incomplete = plan.incomplete_suites
        with transaction(self.connection):
            for suite in plan.suites:
                self._cache_suite(suite, by_suite[suite.path], suite.path not in incomplete, plan.collect_options)

    def _cache_suite(self, suite: Suite, specs: list[TestSpec], complete: bool, options: Mapping[str, Any]) -> None:
        key = os.fsencode(suite.path)
        reusable = complete and not (suite.runs_code or suite.error or any(s.env or s.dependencies for s in specs))
        # An environment may hold secrets, so it stays out, and such a suite is collected afresh.
        row: tuple[object, ...] = (
            _encode(suite),
            reusable and not options,
            _encode_specs([dataclasses.replace(s, env={}) if s.env else s for s in specs]),
            _encode(options),
        )
        query = "SELECT suite, reusable, specs, generation FROM suites WHERE path = ?"
        old = self.connection.execute(query, (key,)).fetchone()
        if old == row:
            return
        old_ids = {spec["id"] for spec in json.loads(old[2])} if old else set()
        if suite.error:
            # Its cases will be back once it is mended. Until then none of them counts as good.
            row = (*row[:2], *(old or row)[2:])
            self.connection.executemany("UPDATE latest SET unfinished_in = 0 WHERE id = ?", zip(old_ids))
        else:
            self.forget(old_ids - {spec.id for spec in specs})
        self.connection.execute("INSERT OR REPLACE INTO suites VALUES (?, ?, ?, ?, ?)", (key, *row))

    def forget(self, ids: Iterable[str]) -> None:
        self.connection.executemany("DELETE FROM latest WHERE id = ?", zip(ids))

    def cached(
        self, root: str, wanted: Callable[[Suite], object] = lambda suite: True
    ) -> list[tuple[Suite, list[TestSpec], bool]]:
        """Each stored suite that still exists, its specs, and whether they can run as they are."""
        return [
            (suite, _decode_specs(specs), bool(reusable))
            for path, text, reusable, specs, _ in self.connection.execute("SELECT * FROM suites ORDER BY path")
            if wanted(suite := restore(Suite, json.loads(text))) and os.path.exists(absolute(os.fsdecode(path), root))
        ]

    def collect_options(self) -> dict[str, CollectOptions]:
        """How each stored suite was last collected, by its path."""
        rows = self.connection.execute("SELECT path, generation FROM suites")
        return {os.fsdecode(path): freeze(json.loads(text)) for path, text in rows}

    def begin_run(self, report: Report, jobs: Sequence[Job]) -> int:
        """Note which cases the run owes a result, so that a killed run leaves them unfinished, not good."""
        os.makedirs(os.path.join(self.directory, "live"), exist_ok=True)
        path = os.path.join(self.directory, "live", report.run_id)
        self._sign_of_life = path, os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        with contextlib.suppress(OSError):
            fcntl.flock(self._sign_of_life[1], fcntl.LOCK_EX)
        opening = _some(report, "started", "mode", "parallelism", "suites", "targets", "shard", "rerun_options")
        selection = {
            "jobs": [(spec.id, spec.name, spec.format, spec.suite, target) for spec, target in jobs],
            "masked": [
                (m.spec.id, m.spec.name, m.spec.format, m.spec.suite, m.reason, m.filtered) for m in report.masked
            ],
        }
        row = report.run_id, _encode(opening), _encode(selection)
        with transaction(self.connection):
            insert = "INSERT INTO runs (run_id, opening, selection) VALUES (?, ?, ?)"
            number = self.connection.execute(insert, row).lastrowid
            for target, ids in _ids_by_target((spec.id, target) for spec, target in jobs):
                self.connection.execute(
                    "INSERT INTO latest (id, target, unfinished_in) SELECT value, ?2, ?3 FROM json_each(?1) WHERE true"
                    " ON CONFLICT DO UPDATE SET unfinished_in = ?3",
                    (ids, target, number),
                )
            failed = self.connection.execute("SELECT id, target, fixture_of FROM latest WHERE fixture_of NOT NULL")
            if rows := failed.fetchall():
                again = {(os.fsencode(spec.suite), name) for spec, target in jobs for name in (target or "", "")}
                again |= {(b"", name) for _, name in again}
                self.connection.executemany(
                    "DELETE FROM latest WHERE id = ? AND target = ?",
                    [(identity, target) for identity, target, suite in rows if (suite, target) in again],
                )
        assert number
        return number

    def live_runs(self) -> set[int]:
        """The runs that some process is still working on."""
        live = set()
        for number, run_id in self.connection.execute("SELECT number, run_id FROM runs WHERE summary IS NULL"):
            try:
                with open(os.path.join(self.directory, "live", run_id), "rb") as sign:
                    fcntl.flock(sign, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except FileNotFoundError:
                continue
            except OSError:
                live.add(number)
        return live

    def add_results(self, run: int, finished: Sequence[CaseFinished]) -> None:
        texts = [_encode(fields_of(result)) for result, _ in finished]
        with transaction(self.connection):
            first = self.connection.execute("SELECT coalesce(max(number), 0) + 1 FROM results").fetchone()[0]
            self.connection.executemany(
                "INSERT INTO results VALUES (?, ?, ?, ?)",
                [(first + index, run, finished[index].final, text) for index, text in enumerate(texts)],
            )
            rows = [_latest_row(first + index, result) for index, (result, final) in enumerate(finished) if final]
            self.connection.executemany(
                "INSERT INTO latest VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, NULL, ?11, ?7)"
                " ON CONFLICT DO UPDATE SET history_digest = iif(?11 = '', history_digest, ?7), history = CASE"
                " WHEN ?11 = '' THEN history"
                f" WHEN history_digest = ?7 THEN substr(history || ?11, -{REMEMBERED}) ELSE ?11 END,"
                " result = ?3, status = ?4, bad = ?5, duration_ms = coalesce(?6, duration_ms), digest = ?7,"
                " directory = ?8, fixture_of = ?9, started = ?10,"
                # The run that started last wins, whichever ends last.
                f" unfinished_in = iif(unfinished_in > {run:d}, unfinished_in, NULL)"
                f" WHERE NOT EXISTS (SELECT 1 FROM results WHERE number = latest.result AND run > {run:d})",
                sorted(rows, key=itemgetter(0)),
            )

    def end_run(self, run: int, report: Report) -> None:
        ending = _some(report, "errors", "warnings", "duration_ms", "signal", "places", "notes")
        ending["history"] = [(*key, letters) for key, letters in report.history.items()]
        update = "UPDATE runs SET summary = ?, ending = ? WHERE number = ?"
        self.connection.execute(update, (_encode(report.summary()), _encode(ending), run))

    def superseded(self, run: int) -> set[Key]:
        """The cases whose latest result is from a run that started after this one."""
        query = "SELECT id, target FROM latest WHERE result IN (SELECT number FROM results WHERE run > ?)"
        return {(identity, target or None) for identity, target in self.connection.execute(query, (run,))}

    def flaky_histories(self) -> dict[Key, str]:
        rows = self.connection.execute(
            "SELECT id, target, history FROM latest WHERE instr(history, ?) OR instr(history, ?)",
            (RETRIED, PASSED + FAILED_RUN),
        )
        return {(identity, target or None): history for identity, target, history in rows if is_flaky(history)}

    def latest(self) -> dict[Key, Latest]:
        statuses = {status.value: status for status in Status}
        gap = last_gap(self.directory)
        return {
            (identity, target or None): Latest(
                statuses.get(status),
                bool(bad),
                run is not None or (not bad and (started or 0.0) < gap),
                ms or 0.0,
                digest or "",
                folder and os.fsdecode(folder),
                started or 0.0,
                None if suite is None else os.fsdecode(suite),
            )
            for identity, target, status, bad, run, ms, digest, folder, started, suite in self.connection.execute(
                "SELECT id, target, status, bad, unfinished_in, duration_ms, digest, directory, started, fixture_of"
                " FROM latest"
            )
        }

    def durations(self) -> dict[Key, Latest]:
        """As `latest`, for a run that needs no earlier verdict."""
        rows = self.connection.execute("SELECT id, target, duration_ms FROM latest WHERE duration_ms")
        return {(identity, target or None): Latest(None, False, False, ms) for identity, target, ms in rows}

    def being_run(self) -> set[Key]:
        """The cases that a live run still owes a result."""
        live = self.live_runs()
        rows = self.connection.execute("SELECT id, target, unfinished_in FROM latest WHERE unfinished_in NOT NULL")
        return {(identity, target or None) for identity, target, run in rows if run in live}

    def latest_results(self, keys: Iterable[Key]) -> dict[Key, Result]:
        """Of those that have one."""
        query = (
            "SELECT data FROM results WHERE number IN"
            " (SELECT result FROM latest WHERE id IN (SELECT value FROM json_each(?)) AND target = ?)"
        )
        found: dict[Key, Result] = {}
        for target, ids in _ids_by_target(keys):
            rows = self.connection.execute(query, (ids, target))
            while texts := [text for (text,) in rows.fetchmany(_READ_AT_ONCE)]:
                found |= {r.key: r for r in map(Result.from_data, json.loads(f"[{','.join(texts)}]"))}
        return found


@contextlib.contextmanager
def reading(directory: str) -> Iterator[Store | None]:
    """The workspace, if there is one."""
    with workspace_errors(directory):
        connection = open_for_reading(directory)
        if connection is None:
            yield None
            return
        with contextlib.closing(Store(directory, connection)) as store:
            yield store


@contextlib.contextmanager
def writing(directory: str) -> Iterator[Store]:
    with workspace_errors(directory), contextlib.closing(Store(directory, open_for_writing(directory))) as store:
        yield store


def _ids_by_target(keys: Iterable[Key]) -> list[tuple[str, str]]:
    """Each target's ids as one JSON array, in the table's order: that is several times quicker than row by row."""
    by_target: defaultdict[str | None, list[str]] = defaultdict(list)
    for identity, target in keys:
        by_target[target].append(identity)
    return [(target or "", _encode(sorted(ids))) for target, ids in by_target.items()]


def _some(report: Report, *names: str) -> dict[str, object]:
    return {name: getattr(report, name) for name in names}


def _latest_row(number: int, result: Result) -> tuple[object, ...]:
    # How long a case took to be cancelled says nothing of how long it runs.
    ran = result.status is not Status.CANCELLED and result.status is not Status.BLOCKED
    return (
        result.id,
        result.target or "",
        number,
        str(result.status),
        result.bad,
        result.duration_ms if ran else None,
        result.digest,
        result.directory and os.fsencode(result.directory),
        os.fsencode(result.suite) if result.is_fixture else None,
        result.started or time.time(),
        letter(result),
    )


State = Literal["whole", "running", "killed", "pruned"]


@dataclass(frozen=True, slots=True)
class StoredRun:
    number: int
    run_id: str
    state: State
    summary: dict[str, Any]
    """Empty unless the run came to its end."""


def stored_runs(store: Store) -> list[StoredRun]:
    """Newest first."""
    live = store.live_runs()
    runs = []
    for number, run_id, summary, pruned in store.connection.execute(
        "SELECT number, run_id, summary, pruned FROM runs ORDER BY number DESC"
    ):
        state: State = "pruned" if pruned else "whole" if summary else "running" if number in live else "killed"
        runs.append(StoredRun(number, run_id, state, json.loads(summary or "{}")))
    return runs


def read_run(store: Store, number: int, root: str) -> Report | None:
    """A run that is not whole says so in an error, so that it never looks green."""
    connection = store.connection
    # One snapshot: the run may be going on, or being pruned.
    connection.execute("BEGIN")
    with connection:
        run = next((run for run in stored_runs(store) if run.number == number), None)
        if run is None:
            return None
        query = "SELECT opening, selection, ending FROM runs WHERE number = ?"
        opening, selection, ending = (json.loads(t or "{}") for t in connection.execute(query, (number,)).fetchone())
        report = _report(run.run_id, root, opening | selection | ending)
        last: dict[tuple[str, str | None], Result] = {}
        for final, data in connection.execute(
            "SELECT final, data FROM results WHERE run = ? ORDER BY number", (number,)
        ):
            result = Result.from_data(json.loads(data))
            # A failure whose retry never came is stored twice: as an attempt, and as the verdict.
            if (earlier := last.get(result.key)) and not (final and earlier == result):
                report.retried.append(earlier)
            last[result.key] = result
    cause = "the run is still going" if run.state == "running" else "the run was killed"
    owed = [
        last.pop((identity, target))
        if (identity, target) in last
        else Result(identity, name, form, suite, target, Status.CANCELLED, cause)
        for identity, name, form, suite, target in selection.get("jobs", ())
    ]
    report.results = [*last.values(), *owed]
    if run.state == "pruned":
        of = run.summary.get("total_scenarios", "its")
        message = f"run {run.run_id} was partly pruned: {len(report.results)} of {of} results are left"
        report.errors.append(Problem(message, help="raise keep_runs in assay.toml, or keep runs as --report json=FILE"))
    elif run.state != "whole":
        unfinished = Counter(result.reason for result in owed)[cause]
        message = f"{cause.replace('the run', f'run {run.run_id}')}: {unfinished} of {len(owed)} cases have no result"
        report.errors.append(Problem(message))
    return report


def _report(run_id: str, root: str, data: dict[str, Any]) -> Report:
    return Report(
        run_id,
        root,
        data["started"],
        data["mode"],
        data["parallelism"],
        each(Suite)(data["suites"]),
        data["targets"],
        masked=[
            Masked(TestSpec(identity, name, form, suite, suite), reason, filtered)
            for identity, name, form, suite, reason, filtered in data.get("masked", ())
        ],
        errors=list(each(Problem)(data.get("errors", ()))),
        warnings=list(each(Problem)(data.get("warnings", ()))),
        duration_ms=data.get("duration_ms", 0.0),
        signal=data.get("signal"),
        notes=list(data.get("notes", ())),
        rerun_options=data.get("rerun_options", ()),
        shard=data["shard"] and tuple(data["shard"]),
        places={identity: (path, line) for identity, (path, line) in data.get("places", {}).items()},
        history={(identity, target): letters for identity, target, letters in data.get("history", ())},
    )
