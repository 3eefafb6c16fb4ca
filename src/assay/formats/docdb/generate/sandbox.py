"""Scratch databases in which trials are put to a server."""

import contextlib
import signal
from collections.abc import Iterator, Sequence
from typing import Any

from assay import AssayError
from assay.formats.docdb.case import Case
from assay.formats.docdb.comparing import Strictness, cleaned, leaves
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.files import suite_text
from assay.formats.docdb.generate.trials import READ, WRITTEN, Document, Trial
from assay.formats.docdb.scratch import Scratch, default_notes_folder
from assay.protocols.mongo.bson import Opaque, number_in
from assay.protocols.mongo.connection import CommandTimeout, Connection, ConnectionLost, UnreadableReply

ROUNDS = 3
"""A reply is stable if it is the same in so many databases, each with its own name and shuffle."""
DATABASE = "assay_generated_database"
"""Stands for every scratch database's name in replies."""
_TIMEOUT_S = 30.0


class Sandbox:
    """One scratch database on a server, filled in an order of its own."""

    def __init__(self, connection: Connection, scratch: Scratch, seed: int) -> None:
        self._connection = connection
        self._scratch = scratch
        self._seed = seed

    def load(self, fixtures: dict[str, list[Document]]) -> None:
        with _uninterrupted():
            refusals = self._scratch.load(fixtures, self._seed)
        for collection, refusal in refusals.items():
            raise AssayError(f"{self._connection.address} cannot hold the fixture {collection}: {refusal}")

    def reply(self, trial: Trial) -> Document | None:
        """None if it is not BSON: MongoDB itself quotes half a character in some errors."""
        try:
            reply = self._connection.command(trial.request | {"$db": self._scratch.name}, _TIMEOUT_S)
        except UnreadableReply:
            return None
        except (CommandTimeout, ConnectionLost) as error:
            remedy = "if this request is the cause, leave its operator out with --operator"
            message = f"{error.problem.message}, at {compact_text(trial.request)}"
            raise AssayError(message, help=remedy) from None
        return cleaned(renamed(reply, self._scratch.name), Strictness())


@contextlib.contextmanager
def sandboxes(uri: str, seed: int, fixtures: dict[str, list[Document]]) -> Iterator[list[Sandbox]]:
    with contextlib.ExitStack() as stack:
        connection = stack.enter_context(contextlib.closing(Connection(uri, _TIMEOUT_S)))
        made = []
        for index in range(ROUNDS):
            scratch = Scratch(connection, default_notes_folder())
            stack.enter_context(_dropped_after(scratch))
            sandbox = Sandbox(connection, scratch, seed * ROUNDS + index)
            sandbox.load(fixtures or {READ: [], WRITTEN: []})
            made.append(sandbox)
        yield made


@contextlib.contextmanager
def _dropped_after(scratch: Scratch) -> Iterator[None]:
    try:
        yield
    except BaseException:
        # The first failure is the one to tell of. A later run removes what is left.
        with contextlib.suppress(AssayError):
            scratch.drop()
        raise
    scratch.drop()


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """A server goes on with an abandoned insert, which would bring the database back after we have dropped it."""
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda received, _: caught.append(received))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def stable(replies: Sequence[Document | None]) -> Document | None:
    """The reply, if all are the same and a suite can hold it."""
    first = replies[0]
    if first is None or any(reply != first for reply in replies):
        return None
    cursor = first.get("cursor")
    if isinstance(cursor, dict) and number_in(cursor.get("id")):
        return None
    if any("" in path or isinstance(leaf, Opaque) for path, leaf in leaves(first)):
        return None
    return first


def error_code(reply: Document) -> int | None:
    """None for a success, and 0 for an error without a code."""
    if number_in(reply.get("ok")) == 1:
        return None
    return int(number_in(reply.get("code")) or 0)


def text_of(recorded: Sequence[tuple[Trial, Document]]) -> str:
    cases = [Case(trial.name, trial.request | {"$db": DATABASE}, reply) for trial, reply in recorded]
    return suite_text(cases, DATABASE)


def renamed(value: Any, database: str) -> Any:
    if isinstance(value, dict):
        return {name: renamed(item, database) for name, item in value.items()}
    if isinstance(value, list):
        return [renamed(item, database) for item in value]
    return value.replace(database, DATABASE) if isinstance(value, str) else value
