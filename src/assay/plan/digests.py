"""Telling by content whether a case's inputs have changed."""

import os
import stat
from functools import lru_cache
from operator import attrgetter

from assay.model.hashing import blake2b
from assay.model.paths import absolute
from assay.model.requests import Request
from assay.model.specs import TestSpec

# A larger file counts by its size and modification time: reading it would cost more than many a test.
MAX_HASHED_BYTES = 64 << 20
# Less than a page comes in one read, even over a network.
_SMALL_BYTES = 4096
_NAME = attrgetter("name")


class Digests:
    """For one run: files that many cases share are read once."""

    def __init__(self, request: Request) -> None:
        self._root = request.root
        # The same files under other options are another test.
        switches = sorted(name for name, value in request.extra.items() if value is True)
        self._salt = ascii((sorted(request.options), list(request.arguments), switches)).encode()
        self._of_input = lru_cache(maxsize=1024)(self._read_input)

    def of(self, spec: TestSpec) -> str:
        """Empty if the spec names no inputs."""
        if not spec.inputs:
            return ""
        return blake2b(self._salt + b"".join(map(self._of_input, spec.inputs)), digest_size=12).hexdigest()

    def _read_input(self, path: str) -> bytes:
        digest = blake2b(digest_size=16)
        _add_folder_or_file(digest, absolute(path, self._root))
        return digest.digest()


def _add_folder_or_file(digest: blake2b, path: str) -> None:
    try:
        # A listing that is read to its end, or fails, closes itself.
        entries = sorted(os.scandir(path), key=_NAME)
    except OSError:
        _add_file(digest, path)
        return
    for entry in entries:
        name = entry.name.encode("utf-8", "surrogateescape")
        if entry.is_file(follow_symlinks=False) and (data := _if_small(entry.path)):
            digest.update(b"%b\0%d\0%b" % (name, len(data), data))
            continue
        digest.update(name + b"\0")
        # A link to a folder may lead in a circle.
        if entry.is_dir(follow_symlinks=False):
            _add_folder_or_file(digest, entry.path)
        elif not os.path.isdir(entry.path):
            _add_file(digest, entry.path)


def _if_small(path: str) -> bytes | None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            data = os.read(descriptor, _SMALL_BYTES)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return data if len(data) < _SMALL_BYTES else None


def _add_file(digest: blake2b, path: str) -> None:
    try:
        about = os.stat(path)
        if stat.S_ISREG(about.st_mode) and about.st_size <= MAX_HASHED_BYTES:
            digest.update(b"%d\0" % about.st_size)
            with open(path, "rb", buffering=0) as file:
                for _ in range(0, about.st_size, 1 << 20):
                    digest.update(file.read(min(about.st_size, 1 << 20)))
        else:
            digest.update(b"%d %d\0" % (about.st_size, about.st_mtime_ns))
    except OSError as error:
        digest.update(b"error %d\0" % (error.errno or 0))
