"""Writing findings into the user's folder, where nothing that is there already is replaced."""

import contextlib
import dataclasses
import hashlib
import itertools
import os
from collections.abc import Collection, Mapping

from assay.model.problems import AssayError
from assay.model.secrets import Secrets
from assay.search.interface import Finding, Fuzzer
from assay.search.work import Sighting

_MOST_NAMES = 20


def name_for(fuzzer: Fuzzer, seen: Sighting) -> str:
    """The same for the same input, so that a second search does not write it twice."""
    digest = hashlib.blake2b(ascii((fuzzer.name, seen.input)).encode(), digest_size=4).hexdigest()
    return f"{seen.fault.kind.replace(' ', '-')}-{digest}"


class FindingsFolder:
    def __init__(self, folder: str, secrets: Secrets) -> None:
        self._folder = folder
        self._secrets = secrets
        self._created: list[str] = []

    def write(self, fuzzer: Fuzzer, finding: Finding) -> tuple[Finding, tuple[str, ...]]:
        """Gives it under the name that was free, with its files. Raises AssayError."""
        stem, _, digest = finding.name.rpartition("-")
        for number in range(1, _MOST_NAMES + 1):
            # The number is not last, or one name would be a part of another.
            named = dataclasses.replace(finding, name=f"{stem}{number}-{digest}") if number > 1 else finding
            files = self._contents(fuzzer.files(named, self._folder))
            taken = next((path for path, content in files.items() if _holds_other(path, content)), None)
            if taken is None:
                for path, content in files.items():
                    self._create(path, content)
                return named, tuple(files)
        raise AssayError("is in the way, and is not overwritten", taken, help="give --out another folder")

    def _contents(self, files: Mapping[str, str | bytes]) -> dict[str, bytes]:
        contents = {}
        for name, content in files.items():
            path = os.path.normpath(os.path.join(self._folder, name))
            if os.path.commonpath([path, self._folder]) != self._folder:
                raise AssayError(f"its file {name} would lie outside the folder")
            contents[path] = content.encode() if isinstance(content, str) else content
            if self._secrets.added_to(b"", contents[path]):
                raise AssayError("it would hold a secret")
        return contents

    def _create(self, path: str, content: bytes) -> None:
        if os.path.lexists(path):
            return
        self._make_folder(os.path.dirname(path))
        mode = 0o777 if content.startswith(b"#!") else 0o666
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            self._created.append(path)
            file.write(content)

    def _make_folder(self, path: str) -> None:
        if not os.path.isdir(path):
            self._make_folder(os.path.dirname(path))
            os.mkdir(path)
            self._created.append(path)

    def keep_only(self, kept: Collection[Collection[str]]) -> None:
        """Of what this search created, remove all that is not among these files."""
        wanted = set(itertools.chain(*kept))
        for path in reversed(self._created):
            if os.path.isdir(path):
                with contextlib.suppress(OSError):
                    os.rmdir(path)
            elif path not in wanted:
                with contextlib.suppress(FileNotFoundError):
                    os.remove(path)


def _holds_other(path: str, content: bytes) -> bool:
    if not os.path.isfile(path):
        return os.path.lexists(path)
    with open(path, "rb") as file:
        return file.read(len(content) + 1) != content
