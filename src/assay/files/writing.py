"""Writing, recording and removing files, so that nothing of the user's is lost.

`record` is the one way in which `--update` rewrites a file that a test is judged by.
"""

import contextlib
import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

from assay.files.paths import from_here
from assay.files.text import read_bytes
from assay.model.problems import AssayError, BrokenTest
from assay.model.secrets import Secrets

# Given a file's present content, or None if there is no file, gives its new content.
Edit = Callable[[bytes | None], bytes]

# Others keep freeing a little, so a disk that has just refused a write is seldom found with nothing left.
_LEAST_ROOM = 1 << 20
_RECORDING_TRIES = 10


def write_atomically(
    path: str, data: bytes | Iterable[bytes], *, durable: bool = True, last_check: Callable[[], None] = lambda: None
) -> None:
    """Write `data` to `path`, or raise OSError and leave the file as it was.

    `durable` waits for the disk; turn it off for files that can be made again. `last_check` is called just before
    the file is replaced, and may raise.
    """
    chunks = (data,) if isinstance(data, bytes) else data
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = None
    if mode is not None and not stat.S_ISREG(mode):
        with open(path, "wb") as stream:
            stream.writelines(chunks)
    elif not os.path.islink(path):
        _replace(path, chunks, mode, durable, last_check)
    else:
        _write_through_link(path, chunks, mode, durable, last_check)


def _write_through_link(
    link: str, chunks: Iterable[bytes], mode: int | None, durable: bool, last_check: Callable[[], None]
) -> None:
    descriptor = standard_stream(link)
    if descriptor is None:
        _replace(os.path.realpath(link), chunks, mode, durable, last_check)
        return
    with open(descriptor, "wb", closefd=False) as stream:
        stream.writelines(chunks)


def standard_stream(link: str) -> int | None:
    """The descriptor of our stdout or stderr, if the link leads there.

    Under `> log`, /dev/stdout leads to a regular file; replacing that would lose all other output.
    """
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(link), os.fstat(descriptor)):
                return descriptor
    return None


def _replace(
    path: str, chunks: Iterable[bytes], mode: int | None, durable: bool, last_check: Callable[[], None]
) -> None:
    # Not named after the file, whose own name may already be as long as a name can be.
    temporary = os.path.join(os.path.dirname(path), f".assay-{os.urandom(8).hex()}.tmp")
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        first_mode = 0o666 if mode is None else 0o600
        with open(os.open(temporary, flags, first_mode), "wb") as stream:
            stream.writelines(chunks)
            stream.flush()
            if mode is not None:
                os.fchmod(stream.fileno(), stat.S_IMODE(mode))
            if durable:
                os.fsync(stream.fileno())
        last_check()
        os.replace(temporary, path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.filename == temporary:
            raise OSError(error.errno, error.strerror, path) from None
        raise


@contextlib.contextmanager
def locked(folder: str) -> Iterator[None]:
    """Hold a lock on the folder itself, which leaves no file behind. There is none on a filesystem without flock."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def try_lock(descriptor: int) -> bool:
    """Take the lock without waiting. False if somebody else holds it, as nobody can on a filesystem without flock."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


class NotRecorded(BrokenTest):
    """The file is as it was, so the case that wanted to record must not end as good."""


class SavedMeanwhile(Exception):
    """Raised by an `Edit` if the part that it would replace is no longer what the case was judged by."""


def replacing(seen: bytes | None, content: bytes) -> Edit:
    """The edit for a file that one case has to itself. `seen` is what the file held when that case read it."""

    def edit(present: bytes | None) -> bytes:
        if present not in (seen, content):
            raise SavedMeanwhile
        return content

    return edit


def record(path: str, edit: Edit, secrets: Secrets) -> None:
    """Apply `edit` to a file, taking turns with other workers and runs. Raises NotRecorded."""
    shown = from_here(path)
    folder = os.path.dirname(os.path.realpath(path))
    try:
        os.makedirs(folder, exist_ok=True)
        with locked(folder):
            if not any(_try_to_record(path, shown, edit, secrets) for _ in range(_RECORDING_TRIES)):
                raise SavedMeanwhile
    except SavedMeanwhile:
        raise saved_meanwhile(shown) from None
    except OSError as error:
        raise NotRecorded(f"cannot be written: {error.strerror}", shown) from None


def saved_meanwhile(shown: str) -> NotRecorded:
    return NotRecorded("not recorded: it was saved while the case ran", shown, help="run --update again")


def _try_to_record(path: str, shown: str, edit: Edit, secrets: Secrets) -> bool:
    """False if the file was saved in the very time that this took. An editor knows nothing of our lock."""
    version = version_of(path)
    present = read_bytes(path, shown, sys.maxsize) if os.path.lexists(path) else None
    content = edit(present)
    if content == present:
        return True
    if secrets.added_to(present or b"", content):
        remedy = "put a pattern in its place by hand, or keep it out of the output"
        raise NotRecorded("not recorded: the new content holds a secret", shown, help=remedy)

    def require_same_version() -> None:
        if version_of(path) != version:
            raise SavedMeanwhile

    try:
        write_atomically(path, content, last_check=require_same_version)
    except SavedMeanwhile:
        return False
    return True


def version_of(path: str) -> tuple[int, int, int] | None:
    """What changes whenever the file is saved. None if there is no such file."""
    try:
        about = os.stat(path)
    except OSError:
        return None
    return about.st_ino, about.st_size, about.st_ctime_ns


def check_replaceable(path: str, kind: str, is_of_kind: Callable[[BinaryIO], object]) -> None:
    """Raise AssayError if writing to `path` would destroy anything but an earlier `kind`, such as "junit report"."""
    shown = from_here(os.path.abspath(path))
    try:
        if not _holds_data(path):
            return
        with open(path, "rb") as file:
            if is_of_kind(file):
                return
    except OSError as error:
        raise AssayError(f"cannot be read, so it is not replaced: {error.strerror}", shown) from None
    raise AssayError(
        f"this is no {kind} that assay wrote, so it is not replaced",
        shown,
        help="name another file, or remove this one",
    )


def discard(path: str) -> None:
    """Remove an earlier output that `check_replaceable` has let through. Raises OSError."""
    if not _holds_data(path):
        return
    if not os.path.islink(path) and os.access(os.path.dirname(path), os.W_OK):
        os.unlink(path)
    else:
        # A link is the user's own, and must go on leading somewhere.
        os.truncate(path, 0)


def _holds_data(path: str) -> bool:
    """Pipes and devices hold none, and our own stdout is added to even if it leads to a file."""
    try:
        about = os.stat(path)
    except OSError:
        return False
    if os.path.islink(path) and standard_stream(path) is not None:
        return False
    return stat.S_ISREG(about.st_mode) and about.st_size > 0


def remove_tree(path: str, *, strict: bool = False) -> None:
    """Remove a file, a link or a folder, even one that a test has left without permissions. No link is followed.

    What cannot be removed stays, and raises OSError only if `strict`.
    """
    try:
        if os.path.islink(path) or not os.path.isdir(path):
            os.unlink(path)
            return
        shutil.rmtree(path, ignore_errors=True)
        if os.path.isdir(path):
            _unlock_tree(path)
            shutil.rmtree(path, ignore_errors=not strict)
    except FileNotFoundError:
        pass
    except OSError:
        if strict:
            raise


def unlock_folder(folder: str) -> None:
    """Give its owner back the right to list and change it."""
    with contextlib.suppress(OSError):
        mode = os.lstat(folder).st_mode
        if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(folder, mode | stat.S_IRWXU)


def _unlock_tree(top: str) -> None:
    unlock_folder(top)
    for parent, folders, _ in os.walk(top):
        for name in folders:
            unlock_folder(os.path.join(parent, name))


def is_full(path: str) -> bool:
    space = os.statvfs(path)
    # Some network and FUSE filesystems give no size at all.
    return space.f_blocks > 0 and space.f_bavail * space.f_frsize < _LEAST_ROOM
