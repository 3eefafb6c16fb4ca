"""Storing what each observed result rests on. What many cases have in common is stored once."""

import hashlib
import json
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any

from assay.model.observations import Input, Record
from assay.model.results import Key
from assay.workspace.database import transaction


def write_records(connection: sqlite3.Connection, records: Mapping[Key, Record | None]) -> None:
    """None forgets a case's record."""
    numbers: dict[int, int] = {}

    def number_of(inputs: Sequence[Input]) -> int:
        if id(inputs) not in numbers:
            text = _encode(inputs)
            digest = hashlib.sha256(text.encode()).digest()
            connection.execute("INSERT OR IGNORE INTO input_sets (digest, inputs) VALUES (?, ?)", (digest, text))
            query = "SELECT number FROM input_sets WHERE digest = ?"
            (numbers[id(inputs)],) = connection.execute(query, (digest,)).fetchone()
        return numbers[id(inputs)]

    with transaction(connection):
        rows = []
        for (identity, target), record in records.items():
            if record is None:
                connection.execute("DELETE FROM records WHERE id = ? AND target = ?", (identity, target or ""))
                continue
            sets = _encode([number_of(inputs) for inputs in record.shared])
            row = identity, target or "", record.fingerprint, record.status, _encode(record.obstacle)
            rows.append((*row, _encode(record.own), sets))
        connection.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", sorted(rows))
        connection.execute("DELETE FROM records WHERE (id, target) NOT IN (SELECT id, target FROM latest)")
        in_use = "SELECT value FROM (SELECT DISTINCT sets FROM records), json_each(sets)"
        connection.execute(f"DELETE FROM input_sets WHERE number NOT IN ({in_use})")


def read_records(connection: sqlite3.Connection) -> dict[Key, Record]:
    # One snapshot, since another run may be writing.
    connection.execute("BEGIN")
    with connection:
        sets = {number: _inputs(text) for number, text in connection.execute("SELECT number, inputs FROM input_sets")}
        rows = connection.execute("SELECT * FROM records").fetchall()
    shared: dict[str, list[list[Input]]] = {}
    records = {}
    for identity, target, fingerprint, status, obstacle, own, numbers in rows:
        if numbers not in shared:
            shared[numbers] = [sets[number] for number in json.loads(numbers)]
        record = Record(fingerprint, status, json.loads(obstacle), _inputs(own), shared[numbers])
        records[identity, target or None] = record
    return records


def _encode(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _inputs(text: str) -> list[Input]:
    return list(map(tuple, json.loads(text)))
