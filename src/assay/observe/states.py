"""The state that an input is in. A record holds the state that a case found, and is good while that is still so."""

import errno
import fnmatch
import functools
import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable, Sequence

from assay.model.observations import CHANGED_MEANWHILE, SPECIAL_FILE, Input, Use

BYTECODE_FOLDER = "__pycache__"
# Below this, a file is simply read again. A larger one is not, for as long as its stamp is the same.
SMALL_BYTES = 1 << 20
# Clocks on file systems are coarse, so a file that is younger could change again and keep its stamp.
_YOUNG_NS = 2_000_000_000
_DIGEST_CHARACTERS = 24

Stamp = tuple[int, ...]


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGEST_CHARACTERS]


def stamp_of(about: os.stat_result) -> Stamp:
    """What changes whenever a file does. No program can set the last of them back."""
    return about.st_dev, about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns


def is_young(about: os.stat_result) -> bool:
    return time.time_ns() - about.st_ctime_ns < _YOUNG_NS


def look_at(path: str) -> os.stat_result | int:
    """What is at the path itself, or the number of the error."""
    try:
        return os.lstat(path)
    except OSError as error:
        return error.errno or 0


class States:
    """Reads states, and spells paths as records hold them."""

    def __init__(self, root: str, own_files: Sequence[str]) -> None:
        """`own_files` are globs, of names or absolute paths, for what assay itself writes. No listing has those."""
        self.root = os.path.realpath(root).rstrip("/") + "/"
        names = [fnmatch.translate(glob) for glob in (BYTECODE_FOLDER, *own_files) if "/" not in glob]
        paths = [fnmatch.translate(glob) for glob in own_files if "/" in glob]
        self._is_own_name = re.compile("|".join(names)).match
        self._is_own_path = re.compile("|".join(paths) or "$^").match
        self._root_bytes = os.fsencode(self.root.rstrip("/") or "\0no root")
        self._whole_root = re.compile(rb"(?<![\w./-])%b(?![\w.-])" % re.escape(self._root_bytes))
        self._place = digest_of(self._root_bytes)[:8]
        self._digests: dict[Stamp, str] = {}

    def relative(self, path: str) -> str:
        return "." if path + "/" == self.root else path.removeprefix(self.root)

    def absolute(self, path: str) -> str:
        return path if path.startswith("/") else self.root + path

    def holds(self, input: Input) -> bool:
        use, path, recorded = input
        if recorded in (CHANGED_MEANWHILE, SPECIAL_FILE):
            return False
        path = self.absolute(path)
        about = look_at(path)
        recorded, _, stamp = recorded.partition("@")
        if stamp and not isinstance(about, int) and stamp == self._spelled(stamp_of(about)):
            return True
        return recorded == self.state(use, path, about).partition("@")[0]

    def state(self, use: str, path: str, about: os.stat_result | int) -> str:
        if use == Use.WRITE:
            return "writable" if is_writable(path, about) else "not writable"
        if isinstance(about, int):
            return _name_of_error(about)
        try:
            return self._state_of_what_exists(use, path, about)
        except OSError as error:
            return f"{about.st_mode:o} {_name_of_error(error.errno or 0)}"

    def _state_of_what_exists(self, use: str, path: str, about: os.stat_result) -> str:
        mode = about.st_mode
        if use == Use.TREE:
            return self._tree(path, frozenset())
        if stat.S_ISLNK(mode):
            return "link " + self._digest([os.fsencode(os.readlink(path))])
        if use == Use.STAMP:
            return str(about.st_mtime_ns)
        if use == Use.READ and stat.S_ISREG(mode):
            return f"{mode:o} {self._content(path, about)}"
        if use == Use.LIST and stat.S_ISDIR(mode):
            kinds = [
                (entry.name, entry.is_symlink(), entry.is_dir(follow_symlinks=False)) for entry in self._list(path)
            ]
            return f"{mode:o} {digest_of(ascii(kinds).encode())}"
        return f"{mode:o}"

    def _content(self, path: str, about: os.stat_result) -> str:
        stamp = stamp_of(about)
        if known := self._digests.get(stamp):
            return known
        is_settled = not is_young(about)
        # It may have become a named pipe since it was looked at.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            read = functools.partial(os.read, descriptor, min(about.st_size + 1, SMALL_BYTES))
            content = self._digest(iter(read, b""))
        finally:
            os.close(descriptor)
        if is_settled:
            if about.st_size > SMALL_BYTES:
                content += "@" + self._spelled(stamp)
            self._digests[stamp] = content
        return content

    def _digest(self, pieces: Iterable[bytes]) -> str:
        """What names the project's folder is the same in another checkout only if it names that one there."""
        digest = hashlib.sha256()
        root, end = self._root_bytes, b""
        for piece in pieces:
            is_tied_here = bool(end) and root in end + piece[: len(root)]
            if root in piece:
                piece = self._whole_root.sub(b"\0the project\0", piece)
                is_tied_here = is_tied_here or root in piece
            digest.update(piece)
            if is_tied_here:
                digest.update(root)
            end = piece[-len(root) :]
        return digest.hexdigest()[:_DIGEST_CHARACTERS]

    def _spelled(self, stamp: Stamp) -> str:
        return ".".join([self._place, *(f"{number:x}" for number in stamp)])

    def _list(self, folder: str) -> list[os.DirEntry[str]]:
        with os.scandir(os.path.normpath(folder)) as entries:
            kept = [entry for entry in entries if not (self._is_own_name(entry.name) or self._is_own_path(entry.path))]
        return sorted(kept, key=lambda entry: entry.name)

    def _tree(self, path: str, above: frozenset[str]) -> str:
        """Links are followed, unless they lead in a circle."""
        path = os.path.realpath(path)
        if path in above or not os.path.isdir(path):
            return self.state(Use.READ, path, look_at(path)).partition("@")[0]
        members = [(entry.name, self._tree(entry.path, above | {path})) for entry in self._list(path)]
        return digest_of(ascii(members).encode())


def is_writable(path: str, about: os.stat_result | int) -> bool:
    if about == errno.ENOENT:
        return os.access(os.path.dirname(path), os.W_OK | os.X_OK)
    return not isinstance(about, int) and stat.S_ISREG(about.st_mode) and os.access(path, os.W_OK)


def _name_of_error(number: int) -> str:
    return errno.errorcode.get(number, "error")
