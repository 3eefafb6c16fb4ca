"""What the workspace holds, read and written in whole records: suites, runs, and each case's latest result."""

from __future__ import annotations

import contextlib
import dataclasses
import fcntl
import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from assay.files.paths import absolute
from assay.model.events import CaseFinished
from assay.model.records import fields_of, freeze, restore
from assay.model.report import Report
from assay.model.request import CollectOptions
from assay.model.results import FAILED_RUN, PASSED, REMEMBERED, RETRIED, Key, Latest, Result, is_flaky, letter
from assay.model.specs import Job, Plan, Suite, TestSpec
from assay.model.status import Status
from assay.workspace.database import open_for_reading, open_for_writing, transaction, workspace_errors
from assay.workspace.layout import LIVE_FOLDER, RUNS_FOLDER, last_gap
from assay.workspace.measurements import add_measurements

_READ_AT_ONCE = 100
_encode = json.JSONEncoder(default=fields_of, separators=(",", ":"), check_circular=False).encode

_OPENING_FIELDS = ("started", "mode", "parallelism", "suites", "targets", "shard", "rerun_options")
_ENDING_FIELDS = ("errors", "warnings", "duration_ms", "signal", "places", "notes")

# The history begins anew when the case's digest changes. Of two runs, the one that started last wins.
_UPDATE_LATEST = f"""
    INSERT INTO latest VALUES (
        :id, :target, :result, :status, :bad, :duration_ms, :digest, :directory, :fixture_of, :started,
        NULL, :letter, :digest
    )
    ON CONFLICT DO UPDATE SET
        history_digest = iif(:letter = '', history_digest, :digest),
        history = CASE
            WHEN :letter = '' THEN history
            WHEN history_digest IS NOT :digest THEN :letter
            -- A second verdict in one run replaces the first.
            WHEN (SELECT run FROM results WHERE number = latest.result) = :run
                THEN substr(history, 1, length(history) - 1) || :letter
            ELSE substr(history || :letter, -{REMEMBERED})
        END,
        result = :result, status = :status, bad = :bad, duration_ms = coalesce(:duration_ms, duration_ms),
        digest = :digest, directory = :directory, fixture_of = :fixture_of, started = :started,
        unfinished_in = iif(unfinished_in > :run, unfinished_in, NULL)
    WHERE NOT EXISTS (SELECT 1 FROM results WHERE number = latest.result AND run > :run)
"""


class CachedSuite(NamedTuple):
    suite: Suite
    specs: list[TestSpec]
    reusable: bool
    """Whether the specs can run as they are."""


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
    """The workspace, which is made if there is none."""
    with workspace_errors(directory), contextlib.closing(Store(directory, open_for_writing(directory))) as store:
        yield store


class Store:
    """An open workspace."""

    def __init__(self, directory: str, connection: sqlite3.Connection) -> None:
        self.directory = directory
        self.connection = connection
        self._run_lock: tuple[str, int] | None = None

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):
            self.connection.close()
        if self._run_lock:
            path, descriptor = self._run_lock
            with contextlib.suppress(OSError):
                os.unlink(path)
            os.close(descriptor)

    def run_directory(self, run_id: str) -> str:
        return os.path.join(self.directory, RUNS_FOLDER, run_id)

    def lock_file(self, run_id: str) -> str:
        """The file that a run keeps locked for as long as it lives."""
        return os.path.join(self.directory, LIVE_FOLDER, run_id)

    # Suites and their specs.

    def cache(self, plan: Plan, targets: Sequence[str | None] | None = None) -> None:
        """Store the plan's suites, and forget the latest results of cases that they no longer have.

        A suite that failed to load loses its verdicts on `targets`, or on every target if that is None.
        """
        by_suite: defaultdict[str, list[TestSpec]] = defaultdict(list)
        for spec in plan.collected:
            by_suite[spec.suite].append(spec)
        with transaction(self.connection):
            for suite in plan.suites:
                if suite.error:
                    self._mark_unfinished(suite, targets)
                complete = suite.path not in plan.incomplete_suites
                self._cache_suite(suite, by_suite[suite.path], plan.collect_options, complete=complete)

    def _mark_unfinished(self, suite: Suite, targets: Sequence[str | None] | None) -> None:
        """Other targets keep their results, since the suite may load there, as when they give its runner."""
        row = self.connection.execute("SELECT specs FROM suites WHERE path = ?", (os.fsencode(suite.path),)).fetchone()
        if not row:
            return
        ids = [spec["id"] for spec in json.loads(row[0])]
        names = None if targets is None else _encode([target or "" for target in targets])
        self.connection.execute(
            "UPDATE latest SET unfinished_in = 0 WHERE id IN (SELECT value FROM json_each(?1))"
            " AND (?2 IS NULL OR target IN (SELECT value FROM json_each(?2)))",
            (_encode(ids), names),
        )

    def _cache_suite(self, suite: Suite, specs: list[TestSpec], options: Mapping[str, Any], *, complete: bool) -> None:
        path = os.fsencode(suite.path)
        # An environment may hold secrets, so it stays out, and such a suite is collected afresh.
        stands_alone = not any(spec.env or spec.dependencies for spec in specs)
        reusable = complete and stands_alone and not (suite.runs_code or suite.error or options)
        suite_text, specs_text, options_text = _encode(suite), _encode_specs(specs), _encode(options)
        query = "SELECT suite, reusable, specs, generation FROM suites WHERE path = ?"
        old = self.connection.execute(query, (path,)).fetchone()
        if old == (suite_text, reusable, specs_text, options_text):
            return
        if old:
            _, _, old_specs_text, old_options_text = old
            if suite.error:
                # Its cases will be back once it is mended.
                specs_text, options_text = old_specs_text, old_options_text
            else:
                old_ids = {spec["id"] for spec in json.loads(old_specs_text)}
                self.forget(old_ids - {spec.id for spec in specs})
        self.connection.execute(
            "INSERT OR REPLACE INTO suites (path, suite, reusable, specs, generation) VALUES (?, ?, ?, ?, ?)",
            (path, suite_text, reusable, specs_text, options_text),
        )

    def forget(self, ids: Iterable[str]) -> None:
        rows = list(zip(ids))
        self.connection.executemany("DELETE FROM latest WHERE id = ?", rows)
        self.connection.executemany("DELETE FROM measurements WHERE id = ?", rows)

    def cached(self, root: str, wanted: Callable[[Suite], object] = lambda suite: True) -> list[CachedSuite]:
        """The stored suites that still exist."""
        found = []
        rows = self.connection.execute("SELECT suite, reusable, specs FROM suites ORDER BY path")
        for suite_text, reusable, specs_text in rows:
            suite = restore(Suite, json.loads(suite_text))
            if wanted(suite) and os.path.exists(absolute(suite.path, root)):
                found.append(CachedSuite(suite, decode_specs(specs_text), bool(reusable)))
        return found

    def collect_options(self) -> dict[str, CollectOptions]:
        """How each stored suite was last collected, by its path."""
        rows = self.connection.execute("SELECT path, generation FROM suites")
        return {os.fsdecode(path): freeze(json.loads(text)) for path, text in rows}

    # Runs.

    def begin_run(self, report: Report, jobs: Sequence[Job]) -> int:
        """Note which cases the run owes a result, so that a killed run leaves them unfinished. Gives its number."""
        self._lock_run(report.run_id)
        selection = {
            "jobs": [(spec.id, spec.name, spec.format, spec.suite, target) for spec, target in jobs],
            "masked": [
                (m.spec.id, m.spec.name, m.spec.format, m.spec.suite, m.reason, m.filtered) for m in report.masked
            ],
        }
        opening = {name: getattr(report, name) for name in _OPENING_FIELDS}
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
            self._forget_failed_fixtures(jobs)
        assert number
        return number

    def _lock_run(self, run_id: str) -> None:
        path = self.lock_file(run_id)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        self._run_lock = path, descriptor
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)

    def _forget_failed_fixtures(self, jobs: Sequence[Job]) -> None:
        """Of the fixtures that these jobs set up again. One may belong to no suite, and to no target."""
        query = "SELECT id, target, fixture_of FROM latest WHERE fixture_of NOT NULL"
        failed = self.connection.execute(query).fetchall()
        if not failed:
            return
        again = set()
        for spec, target in jobs:
            for suite in (os.fsencode(spec.suite), b""):
                again |= {(suite, target or ""), (suite, "")}
        keys = [(identity, target) for identity, target, suite in failed if (suite, target) in again]
        self.connection.executemany("DELETE FROM latest WHERE id = ? AND target = ?", keys)

    def add_results(self, run: int, finished: Sequence[CaseFinished]) -> None:
        texts = [_encode(fields_of(result)) for result, _ in finished]
        with transaction(self.connection):
            first = self.connection.execute("SELECT coalesce(max(number), 0) + 1 FROM results").fetchone()[0]
            result_rows, latest_rows = [], []
            for number, ((result, final), text) in enumerate(zip(finished, texts, strict=True), first):
                result_rows.append((number, run, final, text))
                if final:
                    latest_rows.append(_latest_row(run, number, result))
            self.connection.executemany("INSERT INTO results VALUES (?, ?, ?, ?)", result_rows)
            self.connection.executemany(_UPDATE_LATEST, sorted(latest_rows, key=itemgetter("id")))
            add_measurements(self.connection, run, (result for result, final in finished if final))

    def end_run(self, run: int, report: Report) -> None:
        ending = {name: getattr(report, name) for name in _ENDING_FIELDS}
        ending["history"] = [(*key, letters) for key, letters in report.history.items()]
        update = "UPDATE runs SET summary = ?, ending = ? WHERE number = ?"
        self.connection.execute(update, (_encode(report.summary()), _encode(ending), run))

    def live_runs(self) -> set[int]:
        """The runs that some process is still working on."""
        live = set()
        for number, run_id in self.connection.execute("SELECT number, run_id FROM runs WHERE summary IS NULL"):
            try:
                with open(self.lock_file(run_id), "rb") as lock:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except FileNotFoundError:
                continue
            except OSError:
                live.add(number)
        return live

    # Each case's latest result.

    def latest(self, ids: Iterable[str] | None = None) -> dict[Key, Latest]:
        """A little of each case's latest result. With `ids`, only of those cases and of the fixtures that failed."""
        statuses = {status.value: status for status in Status}
        gap = last_gap(self.directory)
        query = (
            "SELECT id, target, status, bad, unfinished_in, duration_ms, digest, directory, started, fixture_of"
            " FROM latest WHERE ?1 IS NULL OR fixture_of NOT NULL OR id IN (SELECT value FROM json_each(?1))"
        )
        wanted = None if ids is None else _encode(list(ids))
        found = {}
        for row in self.connection.execute(query, (wanted,)):
            identity, target, status, bad, unfinished_in, duration_ms, digest, directory, started, fixture_of = row
            is_doubtful = not bad and (started or 0.0) < gap
            found[identity, target or None] = Latest(
                status=statuses.get(status),
                bad=bool(bad),
                unfinished=unfinished_in is not None or is_doubtful,
                duration_ms=duration_ms or 0.0,
                digest=digest or "",
                directory=directory and os.fsdecode(directory),
                started=started or 0.0,
                fixture_of=None if fixture_of is None else os.fsdecode(fixture_of),
            )
        return found

    def durations(self) -> dict[Key, Latest]:
        """As `latest`, for a run that needs no earlier verdict."""
        rows = self.connection.execute("SELECT id, target, duration_ms FROM latest WHERE duration_ms")
        return {(identity, target or None): Latest(None, duration_ms=ms) for identity, target, ms in rows}

    def plain_passes(self, target: str | None) -> dict[str, tuple[float, float]]:
        """By id, the start and the duration of each case that passed at its first attempt, and still counts as good."""
        query = (
            "SELECT id, started, duration_ms FROM latest WHERE target = :target AND status = 'pass'"
            " AND unfinished_in IS NULL AND started >= :gap AND substr(history, -1) = :passed"
        )
        values = {"target": target or "", "gap": last_gap(self.directory), "passed": PASSED}
        return {identity: (started, ms) for identity, started, ms in self.connection.execute(query, values)}

    def targets(self) -> list[str | None]:
        """Those on which any case has been run, by name."""
        rows = self.connection.execute("SELECT DISTINCT target FROM latest WHERE fixture_of IS NULL ORDER BY target")
        return [target or None for (target,) in rows]

    def latest_results(self, keys: Iterable[Key], **changes: object) -> dict[Key, Result]:
        """The whole latest results, of those that have one. `changes` are plain values for some of their fields."""
        query = (
            "SELECT data FROM results WHERE number IN"
            " (SELECT result FROM latest WHERE id IN (SELECT value FROM json_each(?)) AND target = ?)"
        )
        found: dict[Key, Result] = {}
        for target, ids in _ids_by_target(keys):
            rows = self.connection.execute(query, (ids, target))
            while some := rows.fetchmany(_READ_AT_ONCE):
                texts = ",".join(text for (text,) in some)
                for data in json.loads(f"[{texts}]"):
                    result = Result.from_data(data | changes)
                    found[result.key] = result
        return found

    def being_run(self) -> set[Key]:
        """The cases that a live run still owes a result."""
        live = self.live_runs()
        rows = self.connection.execute("SELECT id, target, unfinished_in FROM latest WHERE unfinished_in NOT NULL")
        return {(identity, target or None) for identity, target, run in rows if run in live}

    def superseded(self, run: int) -> set[Key]:
        """The cases whose latest result is from a run that started after this one."""
        query = "SELECT id, target FROM latest WHERE result IN (SELECT number FROM results WHERE run > ?)"
        return {(identity, target or None) for identity, target in self.connection.execute(query, (run,))}

    def forget_histories(self, keys: Iterable[Key]) -> None:
        """Have the next verdict of each of these cases begin its history anew."""
        update = "UPDATE latest SET history_digest = NULL WHERE id IN (SELECT value FROM json_each(?)) AND target = ?"
        for target, ids in _ids_by_target(keys):
            self.connection.execute(update, (ids, target))

    def flaky_histories(self) -> dict[Key, str]:
        rows = self.connection.execute(
            "SELECT id, target, history FROM latest WHERE instr(history, ?) OR instr(history, ?)",
            (RETRIED, PASSED + FAILED_RUN),
        )
        return {(identity, target or None): history for identity, target, history in rows if is_flaky(history)}


def _encode_specs(specs: list[TestSpec]) -> str:
    """A suite's specs are much alike, so each after the first has only the fields in which it differs from the last."""
    entries = []
    previous = None
    for spec in specs:
        if spec.env:
            spec = dataclasses.replace(spec, env={})
        entries.append(fields_of(spec, previous))
        previous = spec
    return _encode(entries)


def decode_specs(text: str) -> list[TestSpec]:
    specs = []
    previous = None
    for data in json.loads(text):
        previous = TestSpec.from_data(data, previous)
        specs.append(previous)
    return specs


def _ids_by_target(keys: Iterable[Key]) -> list[tuple[str, str]]:
    """Each target's ids as one JSON array, in the table's order: that is several times quicker than row by row."""
    by_target: defaultdict[str | None, list[str]] = defaultdict(list)
    for identity, target in keys:
        by_target[target].append(identity)
    return [(target or "", _encode(sorted(ids))) for target, ids in by_target.items()]


def _latest_row(run: int, number: int, result: Result) -> dict[str, Any]:
    # How long a case took to be cancelled says nothing of how long it runs.
    ran = result.status not in (Status.CANCELLED, Status.BLOCKED)
    return {
        "run": run,
        "id": result.id,
        "target": result.target or "",
        "result": number,
        "status": str(result.status),
        "bad": result.bad,
        "duration_ms": result.duration_ms if ran else None,
        "digest": result.digest,
        "directory": result.directory and os.fsencode(result.directory),
        "fixture_of": os.fsencode(result.suite) if result.is_fixture else None,
        "started": result.started or time.time(),
        "letter": letter(result),
    }
