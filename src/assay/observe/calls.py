"""What each system call means for a trace."""

import contextlib
import functools
import ipaddress
import os
import re
import socket
import stat
import struct
from collections.abc import Callable

from assay.model.observations import Use
from assay.observe.seccomp import AT_FDCWD, AT_SYMLINK_NOFOLLOW, NEW_LISTENER, Call, Listener, copy_descriptor
from assay.observe.states import Stamp, stamp_of
from assay.observe.trace import Trace

_AT_REMOVEDIR, _AT_SYMLINK_FOLLOW = 0x200, 0x400
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_MOST_INTERPRETERS = 5
_PT_INTERP = 3
_FOLLOW, _STAY = "follow", "stay"

# Calls that take one path. For each: what it does, and whether it follows a last link, or which argument's flags say
# so. Those whose names are in _AFTER_A_FOLDER take the descriptor of a folder first.
# fmt: off
_ON_ONE_PATH: dict[str, tuple[str, str | int]] = {
    # A program may decide by a file's size or time that it is as it was, so that counts as reading it.
    "stat": ("read", _FOLLOW), "lstat": ("read", _STAY), "newfstatat": ("read", 3), "statx": ("read", 2),
    "access": ("look", _FOLLOW), "faccessat": ("look", _FOLLOW), "faccessat2": ("look", 3),
    "readlink": ("look", _STAY), "readlinkat": ("look", _STAY), "chdir": ("look", _FOLLOW), "statfs": ("look", _FOLLOW),
    "getxattr": ("look", _FOLLOW), "lgetxattr": ("look", _STAY), "listxattr": ("look", _FOLLOW),
    "llistxattr": ("look", _STAY), "inotify_add_watch": ("look", _FOLLOW),
    "chmod": ("change", _FOLLOW), "fchmodat": ("change", _FOLLOW), "fchmodat2": ("change", 3),
    "chown": ("change", _FOLLOW), "lchown": ("change", _STAY), "fchownat": ("change", 4),
    "utime": ("change", _FOLLOW), "utimes": ("change", _FOLLOW), "futimesat": ("change", _FOLLOW),
    "utimensat": ("change", 3), "setxattr": ("change", _FOLLOW), "lsetxattr": ("change", _STAY),
    "mknod": ("make", _STAY), "mknodat": ("make", _STAY),
}
_AFTER_A_FOLDER = frozenset({
    "newfstatat", "statx", "faccessat", "faccessat2", "readlinkat", "fchmodat", "fchmodat2", "fchownat", "futimesat",
    "utimensat", "mknodat", "inotify_add_watch",
})
_HIDES_WHAT_IT_READS = {
    "io_uring_setup": "it used io_uring",
    "open_by_handle_at": "it opened a file by its handle",
    **dict.fromkeys(("mount", "move_mount", "open_tree", "pivot_root", "chroot", "setns"), "it used a container"),
    **dict.fromkeys(("shmget", "semget", "msgget", "mq_open"), "it used shared memory or a message queue"),
    "": "it made a system call that assay does not know",
}
# fmt: on


class Interference(Exception):
    """A program would not behave under the filter as it does without."""


def signed(argument: int) -> int:
    return (argument & 0xFFFFFFFF) - ((argument & 0x80000000) << 1)


class CallReader:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._interpreters: dict[Stamp, str] = {}

    def read(self, call: Call, trace: Trace) -> None:
        """Raises Interference, and OSError if the caller cannot be looked into."""
        self._call, self._trace = call, trace
        if call.name in _ON_ONE_PATH:
            self._on_one_path()
        elif call.name in _HIDES_WHAT_IT_READS:
            trace.give_up(_HIDES_WHAT_IT_READS[call.name])
        else:
            getattr(self, f"_{call.name}")(*call.arguments)

    def _absolute(self, folder: int, address: int) -> str:
        pid = self._call.pid
        path = self._listener.read_text(pid, address) if address else ""
        if path.startswith("/"):
            return path
        folder = signed(folder)
        start = os.readlink(f"/proc/{pid}/cwd" if folder == AT_FDCWD else f"/proc/{pid}/fd/{folder}")
        # Anything else is a pipe or a socket.
        return f"{start}/{path}" if start.startswith("/") else "/dev/null"

    def _path(self, folder: int, address: int, *, follow: bool = False) -> str:
        return self._trace.resolve(self._absolute(folder, address), follow=follow)

    def _is_empty(self, address: int) -> bool:
        return not address or self._listener.read(self._call.pid, address, 1) == b"\0"

    def _on_one_path(self) -> None:
        name, arguments, trace = self._call.name, self._call.arguments, self._trace
        # Without a name this is fstat, on a descriptor whose opening has been seen. That is a third of all calls.
        if name in ("newfstatat", "statx") and self._is_empty(arguments[1]):
            return
        action, links = _ON_ONE_PATH[name]
        follow = not arguments[links] & AT_SYMLINK_NOFOLLOW if isinstance(links, int) else links == _FOLLOW
        if name in _AFTER_A_FOLDER:
            path = self._absolute(AT_FDCWD if name == "inotify_add_watch" else arguments[0], arguments[1])
        else:
            path = self._absolute(AT_FDCWD, arguments[0])
        if action == "change":
            trace.change(trace.resolve(path, follow=follow))
        elif action == "make":
            trace.make(trace.resolve(path, follow=follow))
        else:
            use = Use.READ if action == "read" else Use.LOOK
            trace.read_once(path, (use, follow), lambda trace: trace.use(use, trace.resolve(path, follow=follow)))

    # Files

    def _openat(self, folder: int, address: int, flags: int, mode: int, *_: int) -> None:
        path = self._absolute(folder, address)

        def read(trace: Trace) -> None:
            is_new = flags & os.O_CREAT and flags & os.O_EXCL
            trace.open(trace.resolve(path, follow=not (is_new or flags & os.O_NOFOLLOW)), flags, mode)

        if flags & _WRITING:
            read(self._trace)
        else:
            self._trace.read_once(path, flags, read)

    def _open(self, address: int, flags: int, mode: int, *_: int) -> None:
        self._openat(AT_FDCWD, address, flags, mode)

    def _creat(self, address: int, mode: int, *_: int) -> None:
        self._openat(AT_FDCWD, address, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)

    def _truncate(self, address: int, *_: int) -> None:
        self._openat(AT_FDCWD, address, os.O_RDWR, 0)

    def _openat2(self, folder: int, address: int, how: int, *_: int) -> None:
        flags, mode, resolving = struct.unpack("3Q", self._listener.read(self._call.pid, how, 24))
        in_another_root = 0x10
        if resolving & in_another_root:
            self._trace.give_up("it used a container")
        self._openat(folder, address, flags, mode)

    def _mkdirat(self, folder: int, address: int, mode: int, *_: int) -> None:
        self._trace.make(self._unfollowed(folder, address), is_private=mode & 0o077 == 0)

    def _mkdir(self, address: int, mode: int, *_: int) -> None:
        self._mkdirat(AT_FDCWD, address, mode)

    def _unlinkat(self, folder: int, address: int, flags: int, *_: int) -> None:
        self._trace.remove(self._unfollowed(folder, address), is_folder=bool(flags & _AT_REMOVEDIR))

    def _unlink(self, address: int, *_: int) -> None:
        self._unlinkat(AT_FDCWD, address, 0)

    def _rmdir(self, address: int, *_: int) -> None:
        self._unlinkat(AT_FDCWD, address, _AT_REMOVEDIR)

    def _renameat2(self, old_folder: int, old: int, new_folder: int, new: int, flags: int, *_: int) -> None:
        paths = self._unfollowed(old_folder, old), self._unfollowed(new_folder, new)
        exchanges = 2
        if flags & exchanges:
            self._trace.give_up("it had two paths change places")
        self._trace.rename(*paths, replaces=not flags)

    def _renameat(self, old_folder: int, old: int, new_folder: int, new: int, *_: int) -> None:
        self._renameat2(old_folder, old, new_folder, new, 0)

    def _rename(self, old: int, new: int, *_: int) -> None:
        self._renameat2(AT_FDCWD, old, AT_FDCWD, new, 0)

    def _linkat(self, old_folder: int, old: int, new_folder: int, new: int, flags: int, *_: int) -> None:
        existing = self._path(old_folder, old, follow=bool(flags & _AT_SYMLINK_FOLLOW))
        self._trace.link(existing, self._unfollowed(new_folder, new))

    def _link(self, old: int, new: int, *_: int) -> None:
        self._linkat(AT_FDCWD, old, AT_FDCWD, new, 0)

    def _symlinkat(self, target: int, folder: int, address: int, *_: int) -> None:
        self._trace.make(self._unfollowed(folder, address))

    def _symlink(self, target: int, address: int, *_: int) -> None:
        self._symlinkat(target, AT_FDCWD, address)

    def _unfollowed(self, folder: int, address: int) -> str:
        return self._trace.resolve(self._absolute(folder, address).rstrip("/") or "/", follow=False)

    # Programs

    def _execveat(self, folder: int, address: int, *_: int) -> None:
        path = self._absolute(folder, address)
        self._trace.read_once(path, "exec", functools.partial(self._run, path))

    def _run(self, path: str, trace: Trace) -> None:
        """The kernel opens a script's interpreter and a program's loader itself, with no call to see."""
        for _ in range(_MOST_INTERPRETERS):
            path = trace.resolve(path, follow=True)
            trace.use(Use.READ, path)
            interpreter = self._interpreter_of(path)
            if not interpreter:
                return
            path = os.path.join("/proc/self/cwd", interpreter)

    def _execve(self, address: int, *_: int) -> None:
        self._execveat(AT_FDCWD, address)

    def _interpreter_of(self, path: str) -> str:
        try:
            about = os.stat(path)
        except OSError:
            return ""
        if not stat.S_ISREG(about.st_mode):
            return ""
        stamp = stamp_of(about)
        if stamp not in self._interpreters:
            if about.st_mode & (stat.S_ISUID | stat.S_ISGID) or _has_capabilities(path):
                raise Interference(f"it ran {path}, which is set-uid or has other privileges")
            self._interpreters[stamp] = _read_interpreter(path)
        return self._interpreters[stamp]

    def _seccomp(self, operation: int, flags: int, program: int, *_: int) -> None:
        sets_a_filter = operation == 1 and program
        if sets_a_filter:
            message = "it set a seccomp filter of its own"
            if flags & NEW_LISTENER:
                raise Interference(message)
            self._trace.give_up(message)

    # Sockets

    def _connect(self, descriptor: int, address: int, length: int, *_: int) -> None:
        if not address or not length:
            return
        trace = self._trace
        place = self._place(self._listener.read(self._call.pid, address, length & 0xFFFFFFFF))
        if place.startswith("/") and not os.path.lexists(place):
            # The C library tries several that are seldom there.
            trace.use(Use.LOOK, place)
        elif place:
            trace.connects[place] = trace.connects.get(place, False) or trace.by_worker

    def _sendto(self, descriptor: int, data: int, size: int, flags: int, address: int, length: int) -> None:
        self._connect(descriptor, address, length)

    def _sendmsg(self, descriptor: int, header: int, *_: int) -> None:
        self._connect(descriptor, *struct.unpack("QI", self._listener.read(self._call.pid, header, 12)))

    def _sendmmsg(self, descriptor: int, headers: int, count: int, *_: int) -> None:
        for index in range(min(count, 1024)):
            self._sendmsg(descriptor, headers + 64 * index)

    def _bind(self, descriptor: int, address: int, length: int, *_: int) -> None:
        place = self._place(self._listener.read(self._call.pid, address, length & 0xFFFFFFFF))
        if place.startswith("/") and not os.path.lexists(place):
            self._trace.make(place)
            self._trace.listens.add(place)

    def _listen(self, descriptor: int, *_: int) -> None:
        with open(f"/proc/{self._call.pid}/status") as status:
            process = int(re.findall(r"Tgid:\s*(\d+)", status.read())[0])
        # Where that is denied, whoever connects is taken to have met a stranger.
        with contextlib.suppress(OSError), socket.socket(fileno=copy_descriptor(process, descriptor)) as theirs:
            name = theirs.getsockname()
            if isinstance(name, tuple):
                self._trace.listens.add(f"port {name[1]}")
            elif isinstance(name, bytes):
                self._trace.listens.add("@" + os.fsdecode(name.strip(b"\0")))

    def _place(self, address: bytes) -> str:
        """Where a socket's address leads, as `listens` and `connects` spell it. Empty for the kernel itself."""
        family = int.from_bytes(address[:2], "little")
        if family in (socket.AF_UNSPEC, socket.AF_NETLINK):
            return ""
        if family == socket.AF_UNIX:
            if address[2:3] in (b"\0", b""):
                return "@" + os.fsdecode(address[2:].strip(b"\0"))
            path = os.fsdecode(address[2:].partition(b"\0")[0])
            return self._trace.resolve(os.path.join(f"/proc/{self._call.pid}/cwd", path), follow=True)
        if family not in (socket.AF_INET, socket.AF_INET6):
            return f"a socket of the family {family}"
        host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        host = getattr(host, "ipv4_mapped", None) or host
        port = int.from_bytes(address[2:4])
        if not (host.is_loopback or host.is_unspecified):
            return f"{host}, port {port}"
        return f"port {port}" if port else ""


def _has_capabilities(path: str) -> bool:
    try:
        return bool(os.getxattr(path, "security.capability"))
    except OSError:
        return False


def _read_interpreter(path: str) -> str:
    """From a script's first line, or a 64-bit program's headers."""
    with open(path, "rb", buffering=0) as file:
        read: Callable[[int, int], bytes] = functools.partial(os.pread, file.fileno())
        start = read(256, 0)
        if script := re.match(rb"#![ \t]*([^ \t\n\0]+)", start):
            return os.fsdecode(script[1])
        if not start.startswith(b"\x7fELF\x02"):
            return ""
        (table,) = struct.unpack_from("Q", start, 32)
        size, count = struct.unpack_from("HH", start, 54)
        for index in range(count):
            kind, offset, length = struct.unpack("I4xQ16xQ", read(40, table + index * size))
            if kind == _PT_INTERP:
                return os.fsdecode(read(min(length, 4096), offset).rstrip(b"\0"))
    return ""
