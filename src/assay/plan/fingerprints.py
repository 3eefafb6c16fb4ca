"""A case's fingerprint: a digest of all that its verdict is known to rest on. An old result counts if it matches."""

import glob
import hashlib
import itertools
import os
import re
import shutil
import stat
from collections.abc import Iterable
from functools import cache, lru_cache
from hashlib import blake2b
from operator import attrgetter

from assay.files.paths import absolute
from assay.files.search_paths import from_the_root
from assay.model.measurements import bounds_for
from assay.model.request import EVERY_FORMAT, Request, Target
from assay.model.secrets import looks_random
from assay.model.specs import TestSpec

# A larger file counts by its size and modification time: reading it would cost more than many a test.
MAX_HASHED_BYTES = 64 << 20
# Less than a page comes in one read, even over a network.
_SMALL_BYTES = 4096
_NAME = attrgetter("name")


class Fingerprints:
    """For one run: files that many cases share are read once."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._of_input = lru_cache(maxsize=1024)(self._read_input)
        self._of_run = cache(self._read_run)
        self._of_fixtures = lru_cache(maxsize=64)(self._as_bytes)

    def of(
        self, spec: TestSpec, target_name: str | None, of_dependencies: Iterable[str], *, with_files: bool = True
    ) -> str:
        """`of_dependencies` are the fingerprints of the results that the case builds on."""
        target = self._request.target(target_name)
        known = target and target.known_failures and target.known_failures.entry_for(spec.name)
        marks = sorted(known.marks) if known else None
        own = (spec.command, spec.env, spec.parameters, spec.settings, marks, sorted(of_dependencies))
        digest = blake2b(self._of_run(spec.format, target_name) + self._as_bytes(own), digest_size=12)
        digest.update(self._of_fixtures(spec.fixtures))
        if bounds := bounds_for(spec.name, self._request.bounds):
            digest.update(self._as_bytes(sorted(bounds.items())))
        if with_files:
            for path in spec.inputs or (spec.path,):
                digest.update(self._of_input(path))
        return digest.hexdigest()

    def _read_run(self, format: str, target_name: str | None) -> bytes:
        request = self._request
        target = request.target(target_name)
        options = [request.conditions.get(scope) or None for scope in (EVERY_FORMAT, format)]
        digest = blake2b(self._as_bytes((options, target and target.declared)), digest_size=16)
        files = list(request.plugin_files)
        if target:
            files += files_of_target(target, request.root)
        for path in files:
            digest.update(self._of_input(path))
        return digest.digest()

    def _as_bytes(self, data: object) -> bytes:
        return anonymous(repr(data), self._request)

    def _read_input(self, path: str) -> bytes:
        digest = blake2b(digest_size=16)
        _add_folder_or_file(digest, absolute(path, self._request.root))
        return digest.digest()


def anonymous(text: str, request: Request) -> bytes:
    """A text for a digest that is the same in any checkout, and that gives no secret away."""
    for secret in sorted(request.secrets.whole_in(text), key=len, reverse=True):
        if not looks_random(secret):
            text = text.replace(secret, _stretched(secret))
    if request.root in text and request.root != "/":
        text = re.sub(rf"(?<![\w./-]){re.escape(request.root)}(?![\w.-])", "\0", text)
    return text.encode(errors="backslashreplace")


@cache
def _stretched(secret: str) -> str:
    """A new password may change a verdict, so it counts. But a quick digest would let a weak one be guessed."""
    return hashlib.pbkdf2_hmac("sha256", secret.encode(errors="backslashreplace"), b"assay", 100_000).hex()


def files_of_target(target: Target, root: str) -> list[str]:
    """The programs of a target's commands, and the files and Python modules that their arguments name."""
    commands = [setting for setting in target.settings.values() if isinstance(setting, tuple)]
    if target.service:
        commands.append(target.service.command)
    search = from_the_root(target.env, os.environ, root).get("PATH")
    paths = []
    for command in filter(None, commands):
        paths.append(shutil.which(command[0], path=search) or "")
        # An argument may be a script for a shell, or `--flag=FILE`.
        words = re.findall(r"[^\s=;&|<>()\"']+", " ".join(command))
        paths += [os.path.join(root, word) for word in (*command, *words)]
        for flag, module in itertools.pairwise(words):
            if flag == "-m":
                place = os.path.join(root, module.partition(".")[0])
                paths += [f"{place}.py", *sorted(glob.glob(f"{glob.escape(place)}/**/*.py", recursive=True))]
    return list(filter(os.path.isfile, paths))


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
