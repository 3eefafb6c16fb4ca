"""The files that `fmt`, `convert` and `generate` write. None of them replaces what it has not read or made."""

import hashlib
import json
import os

from assay import AssayError, Secrets
from assay.files.validation import read_document
from assay.files.writing import record

_LIST_NAME = ".assay-scripts.json"


def rewrite(path: str, seen: bytes, text: str) -> None:
    """Replace a file that held `seen` when it was read."""

    def edit(present: bytes | None) -> bytes:
        if present != seen:
            raise AssayError("was saved while it was being formatted, and is left as it is", path, help="try again")
        return text.encode()

    record(path, edit, Secrets())


def create(path: str, text: str, secrets: Secrets) -> None:
    def edit(present: bytes | None) -> bytes:
        if present is not None:
            raise AssayError("already exists, and nothing is overwritten", path, help="name a new folder")
        return text.encode()

    record(path, edit, secrets)


class ScriptFolder:
    """Keeps a list of the scripts that it wrote, with their digests, by which it knows those that it may replace."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._list = os.path.join(folder, _LIST_NAME)
        self._digests = self._read_list() if os.path.lexists(self._list) else {}

    def write(self, name: str, text: str) -> None:
        path, content = os.path.join(self._folder, name), text.encode()

        def edit(present: bytes | None) -> bytes:
            if present is None or present == content or _digest(present) == self._digests.get(name):
                return content
            remedy = "remove it, or choose another output folder"
            raise AssayError("was not written by `convert`, or has been edited since", path, help=remedy)

        record(path, edit, Secrets())
        self._digests[name] = _digest(content)

    def close(self) -> None:
        if self._digests:
            text = json.dumps({"version": 1, "sha256": self._digests}, indent=2, sort_keys=True) + "\n"
            record(self._list, lambda _: text.encode(), Secrets())

    def _read_list(self) -> dict[str, str]:
        match read_document(self._list, self._list):
            case {"version": 1, "sha256": dict(digests)}:
                return dict(digests)
        raise AssayError("is not a list of scripts", self._list, help="remove it, or choose another output folder")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
