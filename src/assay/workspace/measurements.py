"""Each case's numeric measurements over its last runs. They are kept apart from results, so pruning spares them."""

import json
import sqlite3
from collections.abc import Iterable

from assay.model.measurements import REMEMBERED_RUNS, MeasurementHistory, numbers_in
from assay.model.results import Key, Result

_ADD = """
    INSERT OR REPLACE INTO measurements
    SELECT :id, :target, number, run_id, json_extract(opening, '$.started'), :numbers FROM runs WHERE number = :run
"""
_FORGET_OLD = f"""
    DELETE FROM measurements WHERE id = :id AND target = :target AND run <= (
        SELECT run FROM measurements WHERE id = :id AND target = :target
        ORDER BY run DESC LIMIT 1 OFFSET {REMEMBERED_RUNS}
    )
"""
_READ = """
    SELECT run_id, started, numbers FROM measurements
    WHERE id = :id AND target = :target AND (:run IS NULL OR run <= :run) ORDER BY run
"""


def add_measurements(connection: sqlite3.Connection, run: int, results: Iterable[Result]) -> None:
    rows = []
    for result in results:
        if result.measurements and (numbers := numbers_in(result.measurements)):
            rows.append({"id": result.id, "target": result.target or "", "run": run, "numbers": json.dumps(numbers)})
    if rows:
        connection.executemany(_ADD, rows)
        connection.executemany(_FORGET_OLD, rows)


def measurement_history(
    connection: sqlite3.Connection, results: Iterable[Result], run: int | None
) -> dict[Key, MeasurementHistory]:
    """Of the results' numeric measurements, those with two values or more up to the run. None is the latest."""
    found = {}
    for result in results:
        if not result.measurements:
            continue
        history: MeasurementHistory = {name: [] for name in numbers_in(result.measurements)}
        rows = connection.execute(_READ, {"id": result.id, "target": result.target or "", "run": run})
        for run_id, started, numbers in rows:
            for name, value in json.loads(numbers).items():
                if name in history:
                    history[name].append((run_id, started, float(value)))
        if repeated := {name: points for name, points in history.items() if len(points) > 1}:
            found[result.key] = repeated
    return found
