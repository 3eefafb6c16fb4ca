"""What one case or fixture does with paths, turned into its inputs.

Each step is taken before the call goes on, so what is found here is what the program is about to find. Every path is
absolute, and has no link in it but perhaps its last name.
"""

import contextlib
import errno
import os
import re
import stat
import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from assay.model.observations import CHANGED_MEANWHILE, SPECIAL_FILE, Input, Use
from assay.observe.states import (
    BYTECODE_FOLDER,
    SMALL_BYTES,
    States,
    is_writable,
    is_young,
    look_at,
    stamp_of,
)

_MOST_LINKS = 40
_UNCHECKED_BYTECODE = 1
MAX_INPUTS = 200_000
_MOST_FAMILIAR = 50_000
_KERNEL_FOLDERS = ("/proc/", "/sys/")
# What runtimes ask of the machine as they start. Like the clock, it is no input.
_ABOUT_THE_MACHINE = re.compile(
    r"/proc/(cpuinfo|meminfo|stat|filesystems|version|version_signature|cgroups|sys(/.*)?)"
    r"|/sys/(devices(/system(/.*)?)?|fs(/(cgroup|selinux)(/.*)?)?|kernel(/mm(/.*)?)?)"
)
_PLAIN_DEVICE = re.compile(r"/dev/(null|zero|full|u?random|tty|ptmx|pts/\w+)")
# mkstemp and mkdtemp put six or more random characters in a name.
_RANDOM_NAME = re.compile(r"^tmp\w{8}|(?=\w{0,5}[A-Z0-9_])\w{6}")
_IN_A_PROCESS = re.compile(r"/proc/(\d+)(/.*)?")


@dataclass(slots=True)
class _Found:
    """An input, as it was when it was first used."""

    about: os.stat_result | int
    state: str | None
    """None while a file's content is still to be read. That waits for the end, so as not to hold the case up."""
    by_worker: bool
    """Only the worker's own code has used it."""
    inputs: Sequence[Input] = ()
    """For one that is familiar: what it came to in an earlier trace."""


class Familiar:
    """What the calls that most cases make, such as a loader's, were found to use.

    A trace that takes these over only looks at each once, at its end. If it is as it was before the case began, it
    was so throughout.
    """

    def __init__(self) -> None:
        self.calls: dict[Hashable, dict[tuple[Use, str], _Found]] = {}
        self.seen_once: set[Hashable] = set()
        self.paths: set[str] = set()
        """All that those calls lead to or through."""

    def add(self, call: Hashable, found: dict[tuple[Use, str], _Found]) -> None:
        self.calls[call] = found
        for _, path in found:
            while path and path not in self.paths:
                self.paths.add(path)
                path = path.rpartition("/")[0]

    def forget(self) -> None:
        self.calls.clear()
        self.seen_once.clear()
        self.paths.clear()


class Trace:
    def __init__(self, states: States, ignored: Sequence[str], temporary: Sequence[str], familiar: Familiar) -> None:
        """The folders in `ignored` hold cases' own directories. Those and the `temporary` ones end in a slash."""
        self.obstacle = ""
        self.created: set[str] = set()
        self.listens: set[str] = set()
        self.connects: dict[str, bool] = {}
        """Each address, with whether the worker's own code went there."""
        self.pid = 0
        self.by_worker = False
        """These two are of the call at hand."""
        self.pids: set[int] = set()
        self._repeats: set[Hashable] = set()
        """Calls that would tell nothing new."""
        self._familiar = familiar
        self._taken_over: dict[tuple[Use, str], _Found] = {}
        self._states = states
        self._ignored = tuple(ignored)
        self._temporary = tuple(temporary)
        self._found: dict[tuple[Use, str], _Found] = {}
        self._folders: dict[tuple[str, bool], str] = {}
        self._touched: set[str] = set()
        self._has_made_a_terminal = False
        self._size_before_writing: dict[str, int | None] = {}

    def give_up(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle

    def read_once(self, path: str, how: Hashable, read: Callable[["Trace"], None]) -> None:
        """Take note of a call that changes nothing, by `read` unless the same call is known already."""
        call = path, how, self.by_worker
        if found := self._familiar.calls.get(call):
            self._taken_over.update(found)
        elif is_relative_to_a_process(path):
            read(self)
        elif call not in self._repeats:
            self._repeats.add(call)
            read(self)
            self._get_to_know(call, read)

    def _get_to_know(self, call: Hashable, read: Callable[["Trace"], None]) -> None:
        familiar = self._familiar
        if len(familiar.seen_once) > _MOST_FAMILIAR:
            familiar.forget()
        if call not in familiar.seen_once:
            familiar.seen_once.add(call)
            return
        # A trace of its own shows all that the call uses, whatever this one had met or made before.
        alone = Trace(self._states, (), (), Familiar())
        alone.by_worker = self.by_worker
        read(alone)
        for (use, path), found in alone._found.items():
            is_settled = (
                isinstance(found.about, int) or not is_young(found.about) or _is_only_a_folder(use, found.about)
            )
            if not is_settled or found.state == SPECIAL_FILE or path in self._touched or self.is_own(path):
                return
        # It has no process, so any path through /proc/self is an obstacle to it.
        if not alone.obstacle:
            familiar.add(call, alone._found)

    # Finding what a path means

    def resolve(self, path: str, *, follow: bool, links: int = 0) -> str:
        """Walk an absolute path as the kernel will. Each link on the way is an input."""
        folder, _, name = path.rpartition("/")
        if name in ("", "."):
            return self.resolve(folder, follow=True, links=links) if folder else "/"
        base = self._resolve_folder(folder, links)
        if name == "..":
            self.use(Use.LOOK, base)
            return os.path.dirname(base)
        if base == "/proc" and name in ("self", "thread-self"):
            if not self.pid:
                self.give_up("it has no process")
            return f"/proc/{self.pid}"
        path = f"{base.rstrip('/')}/{name}"
        if not follow or links > _MOST_LINKS:
            return path
        try:
            target = os.readlink(path)
        except OSError:
            return path
        self.use(Use.LOOK, path)
        return self.resolve(os.path.join(base, target), follow=True, links=links + 1)

    def _resolve_folder(self, folder: str, links: int) -> str:
        key = folder, self.by_worker
        if known := self._folders.get(key):
            return known
        resolved = self.resolve(folder, follow=True, links=links)
        if not is_relative_to_a_process(folder) and not resolved.startswith("/proc"):
            self._folders[key] = resolved
        return resolved

    def _forget_where_paths_lead(self) -> None:
        self._folders.clear()
        self._repeats.clear()

    def is_own(self, path: str) -> bool:
        """Whether it is, or is in, something that was made here."""
        if f"{path}/".startswith(self._ignored):
            return True
        while self.created and path:
            if path in self.created:
                return True
            path = path.rpartition("/")[0]
        return False

    # Reading

    def use(self, use: Use, path: str) -> None:
        if found := self._found.get((use, path)):
            found.by_worker = found.by_worker and self.by_worker
        elif path.startswith(_KERNEL_FOLDERS) or (path == "/proc" and use is Use.LIST):
            self._use_kernel_file(use, path)
        elif BYTECODE_FOLDER in path and _is_bytecode(path) and not self._hides_its_source(path):
            pass
        elif len(self._found) >= MAX_INPUTS:
            self.give_up(f"it used more than {MAX_INPUTS:,} paths")
        elif not (self.is_own(path) or _PLAIN_DEVICE.fullmatch(path)):
            self._found[use, path] = self._find(use, path)

    def _find(self, use: Use, path: str) -> _Found:
        about = look_at(path)
        found = _Found(about, None, self.by_worker)
        if isinstance(about, int) or use is not Use.READ or not stat.S_ISREG(about.st_mode):
            found.state = self._states.state(use, path, about)
        elif self._size_before_writing.get(path, about.st_size) != about.st_size:
            # It reads what it has added, so another run would read more.
            found.state = CHANGED_MEANWHILE
        elif path in self._touched or (about.st_size <= SMALL_BYTES and is_young(about)):
            found.state = self._states.state(use, path, about)
        return found

    def _use_kernel_file(self, use: Use, path: str) -> None:
        if process := _IN_A_PROCESS.fullmatch(path):
            is_own_network = (process[2] or "").startswith("/net")
            if int(process[1]) not in self.pids or is_own_network:
                self.give_up(f"it looked at {'the network' if is_own_network else 'another process'} in /proc")
        elif use is not Use.LOOK and not _ABOUT_THE_MACHINE.fullmatch(path) and os.path.lexists(path):
            self.give_up(f"it read {path}")

    def _hides_its_source(self, path: str) -> bool:
        """Python looks at the source too, which stands for its bytecode unless it was edited behind Python's back."""
        folder, name = os.path.split(path)
        if not name.endswith(".pyc"):
            return False
        source = f"{os.path.dirname(folder)}/{name.partition('.')[0]}.py"
        with contextlib.suppress(OSError), open(path, "rb") as bytecode:
            about = os.stat(source)
            flags, source_time = struct.unpack("<4xII", bytecode.read(12).ljust(12))
            is_trusted = source_time == int(about.st_mtime) & 0xFFFFFFFF
            if is_trusted and about.st_ctime_ns >= os.stat(path).st_ctime_ns:
                self.use(Use.STAMP, self.resolve(source, follow=True))
                return True
            return bool(flags == _UNCHECKED_BYTECODE)
        return False

    def open(self, path: str, flags: int, mode: int) -> None:
        if flags & os.O_PATH or flags & os.O_TMPFILE == os.O_TMPFILE:
            # The descriptor tells a file's size, as stat does.
            self.use(Use.READ, path)
            return
        about = look_at(path)
        kind = 0 if isinstance(about, int) else stat.S_IFMT(about.st_mode)
        if kind == stat.S_IFDIR:
            self.use(Use.LIST, path)
        elif kind not in (0, stat.S_IFREG, stat.S_IFLNK):
            self._open_special(path)
        elif flags & os.O_EXCL and flags & os.O_CREAT:
            self.make(path, is_private=mode & 0o077 == 0)
        elif flags & os.O_ACCMODE == os.O_RDONLY and not flags & (os.O_CREAT | os.O_TRUNC):
            self.use(Use.READ, path)
        else:
            self._open_to_write(path, flags, about)

    def _open_special(self, path: str) -> None:
        if path in ("/dev/ptmx", "/dev/pts/ptmx"):
            self._has_made_a_terminal = True
        elif path.startswith("/dev/pts/") and not self._has_made_a_terminal:
            self.give_up(f"it used the device {path}")
        self.use(Use.READ, path)
        # Not an obstacle at once: a fixture may have made it.
        if found := self._found.get((Use.READ, path)):
            found.state = SPECIAL_FILE

    def _open_to_write(self, path: str, flags: int, about: os.stat_result | int) -> None:
        is_emptied = flags & os.O_TRUNC and is_writable(path, about) and (flags & os.O_CREAT or about != errno.ENOENT)
        # An emptied file keeps its mode.
        is_program = not isinstance(about, int) and about.st_mode & stat.S_IXUSR
        if is_program or not flags & os.O_CREAT:
            self.use(Use.LOOK, path)
        if flags & os.O_ACCMODE != os.O_WRONLY and not is_emptied:
            self.use(Use.READ, path)
        self.use(Use.WRITE, path)
        self._before_changing(path)
        if is_emptied:
            self._note_created(path)
        else:
            self._size_before_writing.setdefault(path, None if isinstance(about, int) else about.st_size)

    # Changing

    def _before_changing(self, path: str) -> None:
        self._touched.add(path)
        if path in self._familiar.paths:
            self._familiar.forget()
        found = self._found.get((Use.READ, path))
        for each in (found, self._taken_over.get((Use.READ, path))):
            if each and each.state is None:
                each.state = self._late_state(path, each)

    def _note_created(self, path: str) -> None:
        if not self.is_own(path):
            self.created.add(path)

    def change(self, path: str) -> None:
        """Its mode, owner or times."""
        self.use(Use.LOOK, path)
        self._before_changing(path)

    def make(self, path: str, *, is_private: bool = False) -> None:
        """A folder, a link or a file, which fails if something is there."""
        about = look_at(path)
        is_made = about == errno.ENOENT and is_writable(path, about)
        # That is how mkstemp and mkdtemp do it, with a name that is never used again.
        is_temporary = is_private and path.startswith(self._temporary) and not path.startswith(self._states.root)
        if not (is_made and is_temporary and _RANDOM_NAME.search(os.path.basename(path))):
            self.use(Use.LOOK, path)
            self.use(Use.WRITE, path)
        if is_made:
            self._before_changing(path)
            self._note_created(path)
            self._forget_where_paths_lead()

    def remove(self, path: str, *, is_folder: bool) -> None:
        self.use(Use.LIST if is_folder else Use.LOOK, path)
        self._before_changing(path)
        self._forget_where_paths_lead()

    def rename(self, old: str, new: str, *, replaces: bool) -> None:
        about = look_at(old)
        if not isinstance(about, int) and stat.S_ISDIR(about.st_mode) and not self.is_own(old):
            self.give_up(f"it moved the folder {self._states.relative(old)}")
        self.use(Use.READ, old)
        self._before_changing(old)
        if not replaces or os.path.isdir(new):
            self.use(Use.READ, new)
        self.use(Use.WRITE, new)
        self._before_changing(new)
        if not isinstance(about, int) and os.access(os.path.dirname(new), os.W_OK):
            self._note_created(new)
        self._forget_where_paths_lead()

    def link(self, old: str, new: str) -> None:
        self.use(Use.READ, old)
        self._before_changing(old)
        self.make(new)

    # The end

    def inputs(self) -> Iterator[tuple[Sequence[Input], bool]]:
        """The inputs, a few at a time, with whether only the worker's own code used them."""
        for (use, path), found in self._taken_over.items():
            if not _is_as_it_was(use, found.about, look_at(path)):
                self._familiar.forget()
                yield self._inputs_of(use, path, found), found.by_worker
                continue
            found.inputs = found.inputs or self._inputs_of(use, path, found)
            yield found.inputs, found.by_worker
        for (use, path), found in self._found.items():
            yield self._inputs_of(use, path, found), found.by_worker

    def new_since(self, began_ns: int) -> dict[str, str]:
        """The inputs that may be of this run's making, each with the path that would have been made for that."""
        new: dict[str, str] = {}
        for (use, path), found in (*self._taken_over.items(), *self._found.items()):
            if not isinstance(found.about, int):
                if found.about.st_ctime_ns >= began_ns:
                    new.setdefault(path, path)
            elif use is Use.WRITE or (not found.inputs and os.path.lexists(path)):
                new[path] = os.path.dirname(path)
        relative = self._states.relative
        return {relative(path): relative(made) for path, made in new.items()}

    def _inputs_of(self, use: Use, path: str, found: _Found) -> list[Input]:
        root = self._states.root
        # Wherever the project lies, the folders above it are there.
        if use is not Use.LIST and root.startswith(path.rstrip("/") + "/") and path + "/" != root:
            return []
        state = self._final_state(use, path, found)
        inputs = [(use.value, self._states.relative(path), state)]
        folder = path.rpartition("/")[0] + "/"
        if found.about == errno.ENOENT and root.startswith(folder) and folder not in ("/", root):
            # It may have been searching upward, which in another checkout would meet other folders.
            inputs.append((use.value, os.path.relpath(path, root), state))
        return inputs

    def _final_state(self, use: Use, path: str, found: _Found) -> str:
        if found.state is None:
            return self._late_state(path, found)
        if found.state in (CHANGED_MEANWHILE, SPECIAL_FILE) or use is Use.WRITE:
            return found.state
        about = look_at(path)
        if use is Use.READ and path not in self._touched and _is_another_file(found.about, about):
            return CHANGED_MEANWHILE
        is_same = self._states.state(use, path, about).partition("@")[0] == found.state.partition("@")[0]
        return found.state if is_same else CHANGED_MEANWHILE

    def _late_state(self, path: str, found: _Found) -> str:
        state = self._states.state(Use.READ, path, found.about)
        return CHANGED_MEANWHILE if _is_another_file(found.about, look_at(path)) else state


def _is_bytecode(path: str) -> bool:
    """Or its folder, or the temporary file that it is written to."""
    folder, name = os.path.split(path)
    return name == BYTECODE_FOLDER or (os.path.basename(folder) == BYTECODE_FOLDER and ".pyc" in name)


def _is_only_a_folder(use: Use, about: os.stat_result) -> bool:
    """Whether it is a folder of which the entries do not count."""
    return use is not Use.LIST and stat.S_ISDIR(about.st_mode)


def _is_as_it_was(use: Use, before: os.stat_result | int, after: os.stat_result | int) -> bool:
    if isinstance(before, int) or isinstance(after, int):
        return before == after
    if before.st_ctime_ns == after.st_ctime_ns and before.st_ino == after.st_ino:
        return True
    return _is_only_a_folder(use, before) and before.st_mode == after.st_mode


def _is_another_file(before: os.stat_result | int, after: os.stat_result | int) -> bool:
    if isinstance(before, int) or isinstance(after, int):
        return before != after
    return stat.S_ISREG(before.st_mode) and stamp_of(before) != stamp_of(after)


def is_relative_to_a_process(path: str) -> bool:
    """Whether it may mean something else in the next call, as /dev/fd/3 and /proc/self/cwd do."""
    return path.startswith(("/proc", "/dev"))
