"""Opening the workspace's database: its version, its schema, and its safety under other runs and crashes."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from assay.files.paths import absolute
from assay.files.writing import is_full, locked, write_atomically
from assay.model.measurements import numbers_in
from assay.model.problems import AssayError
from assay.workspace.layout import DATABASE_NAME

# The .gitignore of the folders that assay makes.
IGNORE_ALL = b"*\n"

# One step for each format version. A released step never changes: add another.
_MIGRATIONS = (
    (
        """CREATE TABLE runs (
            number INTEGER PRIMARY KEY AUTOINCREMENT, run_id TEXT NOT NULL, pruned INTEGER, summary TEXT,
            opening TEXT, ending TEXT, selection TEXT
        )""",
        "CREATE TABLE suites (path BLOB PRIMARY KEY, suite TEXT, reusable INTEGER, specs TEXT, generation TEXT)",
        "CREATE TABLE selections (name BLOB PRIMARY KEY, cases TEXT, generation TEXT)",
        "CREATE TABLE results (number INTEGER PRIMARY KEY, run INTEGER, final INTEGER, data TEXT)",
        "CREATE INDEX results_by_run ON results (run)",
        """CREATE TABLE latest (
            id TEXT, target TEXT, result INTEGER, status TEXT, bad INTEGER, duration_ms REAL, digest TEXT,
            directory BLOB, fixture_of BLOB, started REAL, unfinished_in INTEGER, history TEXT, history_digest TEXT,
            PRIMARY KEY (id, target)
        ) WITHOUT ROWID""",
    ),
    (
        # The options that cases were collected with are kept by their names.
        "UPDATE suites SET generation = named_collect_options(generation)",
        "UPDATE selections SET generation = named_collect_options(generation)",
        "ALTER TABLE suites ADD COLUMN folder_stamp TEXT",
        "CREATE TABLE input_sets (number INTEGER PRIMARY KEY, digest BLOB UNIQUE, inputs TEXT)",
        """CREATE TABLE records (
            id TEXT, target TEXT, fingerprint TEXT, status TEXT, obstacle TEXT, own TEXT, sets TEXT,
            PRIMARY KEY (id, target)
        ) WITHOUT ROWID""",
        """CREATE TABLE measurements (
            id TEXT, target TEXT, run INTEGER, run_id TEXT, started REAL, numbers TEXT, PRIMARY KEY (id, target, run)
        ) WITHOUT ROWID""",
        """INSERT OR REPLACE INTO measurements
            SELECT json_extract(measured, '$.id'), json_extract(measured, '$.target'), run, run_id,
                json_extract(opening, '$.started'), json_extract(measured, '$.numbers')
            FROM (SELECT run, measured(data) AS measured FROM results WHERE final AND instr(data, '"measurements":'))
            JOIN runs ON runs.number = run""",
    ),
)
FORMAT_VERSION = len(_MIGRATIONS)

_BUSY_TIMEOUT_S = 30
_QUICK_TIMEOUT_S = 0.2
# Ids are hashes, so every write touches pages all over the table of latest results.
_CACHE_KIB = 32 << 10
_NETWORK_FILESYSTEMS = (
    "nfs",
    "cifs",
    "smb",
    "lustre",
    "gpfs",
    "beegfs",
    "ceph",
    "gluster",
    "panfs",
    "afs",
    "9p",
    "virtiofs",
    "fuse.",
)


def named_collect_options(values: Sequence[Any]) -> dict[str, Any]:
    """The options that cases were collected with, from the pair in which format version 1 kept them."""
    return {name: value for name, value in zip(("options", "ctest_config"), values, strict=True) if value}


def open_for_writing(directory: str) -> sqlite3.Connection:
    """Create or upgrade the workspace as needed."""
    os.makedirs(directory, exist_ok=True)
    # SQLite does not wait for a lock while it changes journal mode, so first openings take turns.
    with locked(directory):
        # A folder of the user's that was named as the workspace must not vanish from git.
        if not os.listdir(directory):
            write_atomically(os.path.join(directory, ".gitignore"), IGNORE_ALL, durable=False)
        connection = _connect(os.path.join(directory, DATABASE_NAME))
        try:
            version = _version(connection, directory)
            if _on_a_network(directory):
                connection.execute("PRAGMA synchronous = FULL")
                connection.execute("PRAGMA journal_mode = DELETE")
            else:
                connection.execute("PRAGMA synchronous = NORMAL")
                connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
            _upgrade(connection, version)
        except BaseException:
            connection.close()
            raise
    return connection


def open_for_reading(directory: str) -> sqlite3.Connection | None:
    """Open the workspace, if there is one. One that cannot be written to is read from a copy in memory."""
    path = os.path.join(directory, DATABASE_NAME)
    if not os.path.exists(path):
        return None
    with contextlib.suppress(OSError, sqlite3.OperationalError):
        return open_for_writing(directory)
    copy = _connect(":memory:")
    with contextlib.closing(sqlite3.connect(f"file:{quote(os.fsencode(path))}?immutable=1", uri=True)) as original:
        original.backup(copy)
    _upgrade(copy, _version(copy, directory))
    return copy


def _connect(path: str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_BUSY_TIMEOUT_S, isolation_level=None)


def _version(connection: sqlite3.Connection, directory: str) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise AssayError(
            f"the workspace has format version {version}, and this assay knows versions up to {FORMAT_VERSION}",
            directory,
            help="upgrade assay, or use another workspace with --workspace DIR",
        )
    return version


def _measured(text: str) -> str:
    """A stored result's case and numeric measurements. SQLite could not read it: a measurement may be NaN."""
    result = json.loads(text)
    numbers = numbers_in(result.get("measurements", {}))
    return json.dumps({"id": result["id"], "target": result["target"] or "", "numbers": json.dumps(numbers)})


def _upgrade(connection: sqlite3.Connection, version: int) -> None:
    if version < FORMAT_VERSION:
        connection.create_function(
            "named_collect_options", 1, lambda text: json.dumps(named_collect_options(json.loads(text)))
        )
        connection.create_function("measured", 1, _measured)
        with transaction(connection):
            for step in _MIGRATIONS[_version(connection, "") :]:
                for statement in step:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


@contextlib.contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """A transaction that takes the write lock at once: upgrading a read lock later fails without waiting."""
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def _on_a_network(directory: str) -> bool:
    """Whether other hosts may use the folder. WAL needs memory that all users of the database share."""
    device = os.stat(directory).st_dev
    wanted = f"{os.major(device)}:{os.minor(device)}"
    with contextlib.suppress(OSError), open("/proc/self/mountinfo", errors="replace") as mounts:
        for line in mounts:
            if line.split(" ", 3)[2] == wanted:
                return line.partition(" - ")[2].startswith(_NETWORK_FILESYSTEMS)
    return False


@contextlib.contextmanager
def workspace_errors(directory: str) -> Iterator[None]:
    """Turn a storage failure into a message with a remedy."""
    try:
        yield
    except (OSError, sqlite3.Error, json.JSONDecodeError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        remedy = "--workspace DIR keeps it somewhere else"
        if not isinstance(error, (OSError, sqlite3.OperationalError)):
            remedy = "it is damaged: delete the folder, which holds only caches and past results"
        elif os.path.isdir(directory):
            if not os.access(directory, os.W_OK):
                cause = "it is read-only"
            elif is_full(directory):
                cause = "the disk is full (no space left on device)"
        raise AssayError(f"cannot use the workspace: {cause}", directory, help=remedy) from None


@contextlib.contextmanager
def open_readonly(workspace: str) -> Iterator[sqlite3.Connection | None]:
    """Open the workspace, if there is one, without upgrading it or waiting for it."""
    path = os.path.abspath(os.path.join(workspace, DATABASE_NAME))
    if not os.path.exists(path):
        yield None
        return
    # Even a reader makes files beside a database in WAL mode.
    mode = "mode=ro" if os.access(workspace, os.W_OK) else "immutable=1"
    address = f"file:{quote(os.fsencode(path))}?{mode}"
    with contextlib.closing(sqlite3.connect(address, uri=True, timeout=_QUICK_TIMEOUT_S)) as connection:
        yield connection


def cached_names(workspace: str, root: str) -> list[str]:
    """The names of the cases in the project's stored suites. Building their specs would take too long for a Tab."""
    query = (
        "SELECT suites.path, json_extract(spec.value, '$.name') FROM suites, json_each(suites.specs) AS spec"
        " WHERE suites.path IN (SELECT path FROM suites WHERE json_extract(suite, '$.base') IS NULL)"
    )
    with open_readonly(workspace) as connection:
        rows = connection.execute(query).fetchall() if connection else []
    paths = {path for path, _ in rows}
    present = {path for path in paths if os.path.exists(absolute(os.fsdecode(path), root))}
    return [name for path, name in rows if path in present]
