"""Tar archives that keep execute bits and links, and that cannot be unpacked outside their place.

tarfile's own filters will not do: a case's directory rightly holds links that lead out of it. Here a link may lead
anywhere, and nothing is ever written through one.
"""

from __future__ import annotations

import contextlib
import filecmp
import io
import json
import os
import shutil
import stat
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, Any, NamedTuple

from assay.files.paths import relative, within
from assay.files.writing import remove_tree
from assay.model.problems import AssayError

# Archives are held in memory at both ends.
MAX_BYTES = 2 << 30
MAX_ENTRIES = 1_000_000
MAX_EDITED_BYTES = 16 << 20

_MANIFEST = "manifest.json"
_EXACT_TIME = "ASSAY.mtime_ns"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_DAMAGE = (tarfile.TarError, EOFError, zlib.error, ValueError, OSError)

Edit = Callable[[str], str]


class ArchiveItem(NamedTuple):
    """A file, folder or link to pack."""

    name: str
    """Its absolute path on the coordinator."""
    path: str
    link: str | None = None
    """Pack a link that leads here, whatever is at `path`."""


def walk(top: str, skip: Callable[[os.DirEntry[str]], bool]) -> Iterator[os.DirEntry[str]]:
    """All below a folder, parents first, following no link. What vanishes meanwhile is passed over."""
    pending = [top]
    while pending:
        try:
            entries = list(os.scandir(pending.pop()))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        for entry in entries:
            if not skip(entry):
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)


def pack(what: str, manifest: Mapping[str, Any], items: Iterable[ArchiveItem], edit: Edit | None = None) -> bytes:
    """Make an archive. `edit` is applied to links and text files. Sockets, pipes and devices are left out."""
    found = _within_limits(what, items)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1, format=tarfile.PAX_FORMAT) as archive:
        text = json.dumps(manifest).encode()
        member = tarfile.TarInfo(_MANIFEST)
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text))
        for item, about in found:
            try:
                _add(archive, item, about, edit)
            except FileNotFoundError:
                continue
            except OSError as error:
                raise AssayError(f"{what} cannot be sent: {error.strerror or error}", item.name) from None
    return packed.getvalue()


def _within_limits(what: str, items: Iterable[ArchiveItem]) -> list[tuple[ArchiveItem, os.stat_result]]:
    found = []
    size = 0
    for item in items:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            about = os.lstat(item.path)
            found.append((item, about))
            size += about.st_size
        if size > MAX_BYTES or len(found) > MAX_ENTRIES:
            largest, _ = max(found, key=lambda pair: pair[1].st_size)
            raise AssayError(
                f"{what} cannot be sent: the limit is {MAX_BYTES >> 30} GiB and {MAX_ENTRIES:,} files",
                help="put the project on a filesystem that the workers share, "
                f"or move large files such as {largest.name}",
            )
    return found


def _add(archive: tarfile.TarFile, item: ArchiveItem, about: os.stat_result, edit: Edit | None) -> None:
    member = tarfile.TarInfo(item.name.lstrip("/"))
    member.mode = about.st_mode & 0o777
    member.mtime = max(about.st_mtime_ns // 10**9, 0)
    if item.link is not None or stat.S_ISLNK(about.st_mode):
        target = item.link or os.readlink(item.path)
        member.type = tarfile.SYMTYPE
        member.linkname = edit(target) if edit else target
        archive.addfile(member)
    elif stat.S_ISDIR(about.st_mode):
        member.type = tarfile.DIRTYPE
        archive.addfile(member)
    elif stat.S_ISREG(about.st_mode):
        with open(item.path, "rb") as file:
            if about.st_size > MAX_EDITED_BYTES:
                # A very large input counts as changed by its size and time.
                member.size = about.st_size
                member.pax_headers = {_EXACT_TIME: str(about.st_mtime_ns)}
                archive.addfile(member, file)
            else:
                data = _edited(file.read(), edit)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def _edited(data: bytes, edit: Edit | None) -> bytes:
    if edit is None or b"\0" in data:
        return data
    return os.fsencode(edit(os.fsdecode(data)))


def refusal(name: str, why: str) -> AssayError:
    return AssayError(f"refused to unpack {name!r}: {why}")


class Archive:
    """An archive that has arrived. Every name and kind in it is checked on opening, before anything is written."""

    def __init__(self, data: bytes) -> None:
        self.members: dict[str, tarfile.TarInfo] = {}
        """By absolute path on the coordinator, parents first."""
        try:
            self._tar = tarfile.open(fileobj=io.BytesIO(data), mode="r:gz")  # noqa: SIM115 - it holds only memory
            members = self._checked()
            first = next(members, None)
            if first is None or first.name != _MANIFEST or not first.isreg():
                raise ValueError("it has no manifest")
            self.manifest: dict[str, Any] = json.load(self._content(first))
            self.members = {f"/{member.name}": member for member in members}
        except _DAMAGE as error:
            raise AssayError(f"an archive arrived damaged: {error}") from None

    def _checked(self) -> Iterator[tarfile.TarInfo]:
        size = 0
        for count, member in enumerate(self._tar):
            size += member.size
            if not is_plain(f"/{member.name}"):
                raise refusal(member.name, "the name is absolute, or has `..` or an empty part in it")
            if not (member.isreg() or member.isdir() or member.issym()):
                raise refusal(member.name, "it is a hard link, a device or a pipe")
            # Paths that grow when they are edited may take an archive a little past the limit.
            if size > 2 * MAX_BYTES or count > MAX_ENTRIES:
                raise refusal(member.name, "the archive is too large")
            yield member

    def _content(self, member: tarfile.TarInfo) -> IO[bytes]:
        content = self._tar.extractfile(member)
        assert content
        return content

    def put(
        self, name: str, path: str, place: str, edit: Edit | None = None, *, unless_different: bool = False
    ) -> bool:
        """Unpack one member as `path`, atomically and within the folder `place`.

        With `unless_different`, write nothing, and say whether what is there is the same.
        """
        member = self.members[name]
        try:
            with _parent(path, place) as folder:
                leaf = os.path.basename(path)
                if member.isdir():
                    _make_folder(leaf, folder, member.mode)
                    return True
                temporary = f".assay-{os.urandom(8).hex()}.tmp"
                try:
                    self._write(member, temporary, folder, edit)
                    if unless_different:
                        return _same(os.path.join(os.path.dirname(path), temporary), path)
                    os.replace(temporary, leaf, src_dir_fd=folder, dst_dir_fd=folder)
                finally:
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(temporary, dir_fd=folder)
        except (OSError, OverflowError, ValueError) as error:
            raise AssayError(f"it cannot be unpacked: {getattr(error, 'strerror', None) or error}", path) from None
        return True

    def _write(self, member: tarfile.TarInfo, name: str, folder: int, edit: Edit | None) -> None:
        if member.issym():
            os.symlink(edit(member.linkname) if edit else member.linkname, name, dir_fd=folder)
            return
        with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            if member.size > MAX_EDITED_BYTES:
                shutil.copyfileobj(self._content(member), file)
            else:
                file.write(_edited(self._content(member).read(), edit))
            file.flush()
            os.fchmod(file.fileno(), member.mode & 0o777)
            time_ns = int(member.pax_headers.get(_EXACT_TIME, int(member.mtime) * 10**9))
            os.utime(file.fileno(), ns=(time_ns, time_ns))


def is_plain(path: object) -> bool:
    """Whether a path is absolute, and leads where it seems to."""
    return (
        isinstance(path, str)
        and path.startswith("/")
        and "\0" not in path
        and all(part not in ("", ".", "..") for part in path[1:].split("/"))
    )


def remove(path: str, place: str) -> None:
    """Remove a file, link or folder within the folder `place`, reached through no link."""
    if not os.path.lexists(path):
        return
    with _parent(path, place) as folder, contextlib.suppress(FileNotFoundError):
        leaf = os.path.basename(path)
        if stat.S_ISDIR(os.lstat(leaf, dir_fd=folder).st_mode):
            remove_tree(path)
        else:
            os.unlink(leaf, dir_fd=folder)


@contextlib.contextmanager
def _parent(path: str, place: str) -> Iterator[int]:
    """The folder that is to hold `path`, made if need be. Each step is opened from the last, so none can be swapped."""
    if not (is_plain(path) and within(path, place)) or path == place:
        raise refusal(path, f"it lies outside {place}")
    os.makedirs(place, exist_ok=True)
    folder = os.open(place, _FOLDER)
    try:
        for part in relative(path, place).split("/")[:-1]:
            with contextlib.suppress(FileExistsError):
                os.mkdir(part, dir_fd=folder)
            if stat.S_ISLNK(os.lstat(part, dir_fd=folder).st_mode):
                raise refusal(path, f"{part!r} is a symbolic link")
            above, folder = folder, os.open(part, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
            os.close(above)
        yield folder
    finally:
        os.close(folder)


def _make_folder(name: str, folder: int, mode: int) -> None:
    try:
        # Its owner must be able to fill it, and to clear it away.
        os.mkdir(name, mode & 0o777 | 0o700, dir_fd=folder)
    except FileExistsError:
        if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            raise refusal(name, "a file or a symbolic link is where this folder belongs") from None


def _same(one: str, other: str) -> bool:
    if os.path.islink(one) or os.path.islink(other):
        return os.path.islink(one) and os.path.islink(other) and os.readlink(one) == os.readlink(other)
    return os.path.isfile(other) and filecmp.cmp(one, other, shallow=False)
