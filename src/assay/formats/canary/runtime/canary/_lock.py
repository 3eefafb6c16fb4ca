"""Reading and rewriting `testcase.lock`."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NAME = "testcase.lock"


class _Decoding:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def read(path: str) -> Any:
    with open(path, "rb") as file:
        text = file.read().decode()
    try:
        # `json` imports `re`, which would nearly double the start of a small test.
        return __import__("_json").make_scanner(_Decoding)(text, 0)[0]
    except Exception:
        import json

        return json.loads(text)


def unmasked(lock: Any) -> Any:
    """The running case's lock with its real values, where the file hides secrets."""
    try:
        whole = read(os.path.join(os.environ["ASSAY_UNMASKED"], NAME))
    except (KeyError, FileNotFoundError):
        return lock
    if whole["spec"]["id"] != lock["spec"]["id"]:
        return lock
    # The script may have set attributes and measurements since.
    attributes = whole["spec"]["attributes"]
    for name, value in lock["spec"]["attributes"].items():
        if name not in attributes or "***" not in str(value):
            attributes[name] = value
    return {**whole, "measurements": lock["measurements"]}


def update(path: str, change: Any) -> str:
    """`change` edits the content in place. Gives the new text."""
    import contextlib
    import fcntl
    import json

    folder = os.open(os.path.dirname(path) or ".", os.O_RDONLY)
    try:
        # A test's threads and processes take turns. Some network file systems have no locks.
        with contextlib.suppress(OSError):
            fcntl.flock(folder, fcntl.LOCK_EX)
        lock = read(path)
        change(lock)
        text = json.dumps(lock, default=str)
        _write(path, text)
    finally:
        os.close(folder)
    return text


_kept: dict[str, str] = {}


def keep(path: str, text: str) -> None:
    """Write the lock again at exit if it is gone: a script that tidies its directory must not shed its bounds."""
    import atexit

    if not _kept:
        atexit.register(_restore)
    _kept[path] = text


def _restore() -> None:
    for path, text in _kept.items():
        if not os.path.exists(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            _write(path, text)


def _write(path: str, text: str) -> None:
    temporary = f"{path}.{os.urandom(6).hex()}"
    with open(temporary, "w") as file:
        file.write(text)
    os.replace(temporary, path)
