"""The kernel's side: a seccomp filter that hands some system calls to a listener, which lets each go on."""

import contextlib
import ctypes
import errno
import fcntl
import os
import re
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW = 0x100
NEW_LISTENER = 8

# fmt: off
_NUMBERS = {
    "x86_64": {
        "open": 2, "stat": 4, "lstat": 6, "access": 21, "shmget": 29, "connect": 42, "sendto": 44, "sendmsg": 46,
        "bind": 49, "listen": 50, "execve": 59, "semget": 64, "msgget": 68, "truncate": 76, "chdir": 80, "rename": 82,
        "mkdir": 83, "rmdir": 84, "creat": 85, "link": 86, "unlink": 87, "symlink": 88, "readlink": 89, "chmod": 90,
        "chown": 92, "lchown": 94, "setsid": 112, "utime": 132, "mknod": 133, "statfs": 137, "pivot_root": 155,
        "chroot": 161, "mount": 165, "setxattr": 188, "lsetxattr": 189, "getxattr": 191, "lgetxattr": 192,
        "listxattr": 194, "llistxattr": 195, "utimes": 235, "mq_open": 240, "inotify_add_watch": 254, "openat": 257,
        "mkdirat": 258, "mknodat": 259, "fchownat": 260, "futimesat": 261, "newfstatat": 262, "unlinkat": 263,
        "renameat": 264, "linkat": 265, "symlinkat": 266, "readlinkat": 267, "fchmodat": 268, "faccessat": 269,
        "utimensat": 280, "open_by_handle_at": 304, "sendmmsg": 307, "setns": 308, "renameat2": 316, "seccomp": 317,
        "execveat": 322, "statx": 332, "kill": 62,
    },
    "aarch64": {
        "setxattr": 5, "lsetxattr": 6, "getxattr": 8, "lgetxattr": 9, "listxattr": 11, "llistxattr": 12,
        "inotify_add_watch": 27, "mknodat": 33, "mkdirat": 34, "unlinkat": 35, "symlinkat": 36, "linkat": 37,
        "renameat": 38, "mount": 40, "pivot_root": 41, "statfs": 43, "truncate": 45, "faccessat": 48, "chdir": 49,
        "chroot": 51, "fchmodat": 53, "fchownat": 54, "openat": 56, "readlinkat": 78, "newfstatat": 79,
        "utimensat": 88, "setsid": 157, "mq_open": 180, "msgget": 186, "semget": 190, "shmget": 194, "bind": 200,
        "listen": 201, "connect": 203, "sendto": 206, "sendmsg": 211, "execve": 221, "open_by_handle_at": 265,
        "setns": 268, "sendmmsg": 269, "renameat2": 276, "seccomp": 277, "execveat": 281, "statx": 291,
        "kill": 129,
    },
}
_ON_EVERY_MACHINE = {
    "io_uring_setup": 425, "pidfd_open": 434, "open_tree": 428, "move_mount": 429, "openat2": 437,
    "faccessat2": 439, "fchmodat2": 452,
}
# fmt: on
_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# Calls from this number on are newer than this table, and some of them take paths.
_FIRST_UNKNOWN = 463
_PIDFD_GETFD = 438

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16

_PR_SET_PDEATHSIG, _PR_SET_NO_NEW_PRIVS = 1, 38
_SET_MODE_FILTER, _SPEC_ALLOW, _WAIT_KILLABLE_RECV = 1, 4, 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _SYNC_WAKE_UP = 1
_NOTIFICATION = struct.Struct("QI4xiI8x6Q")
_EMPTY_NOTIFICATION = bytes(_NOTIFICATION.size)
_RESPONSE = struct.Struct("QqiI")
_PAGE_BYTES = 4096
_USUAL_PATH_BYTES = 256
_ENCODING = sys.getfilesystemencoding()

_libc = ctypes.CDLL(None, use_errno=True)


def call_numbers(machine: str) -> dict[str, int]:
    return _NUMBERS[machine] | _ON_EVERY_MACHINE


def why_unavailable() -> str | None:
    system = os.uname()
    if sys.platform != "linux" or system.machine not in _NUMBERS or sys.maxsize < 2**32:
        return f"assay cannot observe on {system.sysname} {system.machine}"
    if [int(number) for number in re.findall(r"\d+", system.release)[:2]] < [5, 5]:
        return "observing needs Linux 5.5 or later"
    return None


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _system_call(number: int, *arguments: int) -> int:
    return _checked(_libc.syscall(*map(ctypes.c_long, (number, *arguments))))


def _prctl(option: int, value: int) -> None:
    _checked(_libc.prctl(*map(ctypes.c_ulong, (option, value, 0, 0, 0))))


def die_with_parent(signal_number: int) -> None:
    _prctl(_PR_SET_PDEATHSIG, signal_number)


def install_filter() -> int:
    """Filter this thread and all that it starts, for good. Gives the listener's descriptor, or raises OSError."""
    machine = os.uname().machine
    instructions = b"".join(struct.pack("HBBI", *instruction) for instruction in _instructions(machine))
    code = ctypes.create_string_buffer(instructions)
    program = ctypes.create_string_buffer(struct.pack("HP", len(instructions) // 8, ctypes.addressof(code)))
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)

    def install(flags: int) -> int:
        return _system_call(_NUMBERS[machine]["seccomp"], _SET_MODE_FILTER, flags, ctypes.addressof(program))

    try:
        return install(NEW_LISTENER | _SPEC_ALLOW | _WAIT_KILLABLE_RECV)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
    # Before Linux 5.19.
    return install(NEW_LISTENER | _SPEC_ALLOW)


def _instructions(machine: str) -> Iterator[tuple[int, int, int, int]]:
    """Each is an operation, how many to skip if its test holds and if it does not, and a constant."""
    numbers = call_numbers(machine)
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)

    def argument(index: int) -> tuple[int, int, int, int]:
        return _LOAD, 0, 0, _ARGUMENTS_AT + 8 * index

    yield from [(_LOAD, 0, 0, _ARCHITECTURE_AT), (_IF_EQUAL, 1, 0, _ARCHITECTURES[machine]), notify]
    yield from [(_LOAD, 0, 0, _NUMBER_AT), (_IF_AT_LEAST, 0, 1, _FIRST_UNKNOWN), notify]
    # Without an address, it sends on a connection that has been seen.
    yield from [(_IF_EQUAL, 0, 4, numbers.pop("sendto")), argument(5), (_IF_EQUAL, 0, 1, 0), allow, notify]
    for number in numbers.values():
        yield from [(_IF_EQUAL, 0, 1, number), notify]
    yield allow


class Call(NamedTuple):
    id: int
    """They count up by one."""
    pid: int
    """Of the thread."""
    name: str
    """Empty for one that the table lacks, or that a program for another processor made."""
    arguments: tuple[int, ...]


class _Span(ctypes.Structure):
    _fields_ = (("address", ctypes.c_uint64), ("length", ctypes.c_uint64))


class Listener:
    """Receives the calls of filtered processes, and reads their memory. It must be an ancestor of them all."""

    def __init__(self, descriptor: int) -> None:
        machine = os.uname().machine
        self._descriptor = descriptor
        self._architecture = _ARCHITECTURES[machine]
        self._names = {number: name for name, number in call_numbers(machine).items()}
        self._buffer = ctypes.create_string_buffer(_PAGE_BYTES)
        self._ours, self._theirs = _Span(ctypes.addressof(self._buffer), _PAGE_BYTES), _Span()
        one, no_flags = ctypes.c_ulong(1), ctypes.c_ulong(0)
        self._spans = ctypes.byref(self._ours), one, ctypes.byref(self._theirs), one, no_flags
        # From Linux 6.6, the caller and the listener then take turns on one core, which is several times quicker.
        with contextlib.suppress(OSError):
            fcntl.ioctl(descriptor, _SET_FLAGS, _SYNC_WAKE_UP)

    def receive(self) -> Call | None:
        """Wait for a call. None if it was taken back, or if a signal came."""
        try:
            fields = _NOTIFICATION.unpack(fcntl.ioctl(self._descriptor, _RECEIVE, _EMPTY_NOTIFICATION))
        except (FileNotFoundError, InterruptedError):
            return None
        name = self._names.get(fields[2], "") if fields[3] == self._architecture else ""
        return Call(fields[0], fields[1], name, fields[4:])

    def answer(self, call: Call, *, perform: bool = True) -> bool:
        """Let the call go on, or else have it give 0. False if the caller no longer waits."""
        while True:
            try:
                fcntl.ioctl(self._descriptor, _SEND, _RESPONSE.pack(call.id, 0, 0, _CONTINUE if perform else 0))
            except FileNotFoundError:
                return False
            except InterruptedError:
                continue
            return True

    def read(self, pid: int, address: int, length: int) -> bytes:
        self._theirs.address = address
        self._theirs.length = min(length, _PAGE_BYTES)
        count = _checked(_libc.process_vm_readv(pid, *self._spans))
        return self._buffer[:count]  # type: ignore[return-value]

    def read_text(self, pid: int, address: int) -> str:
        # The next page may not be there.
        length = min(_PAGE_BYTES - address % _PAGE_BYTES, _USUAL_PATH_BYTES)
        text, end, _ = self.read(pid, address, length).partition(b"\0")
        while not end and len(text) < _PAGE_BYTES:
            start = address + len(text)
            more, end, _ = self.read(pid, start, _PAGE_BYTES - start % _PAGE_BYTES).partition(b"\0")
            text += more
        return text.decode(_ENCODING, "surrogateescape")


def copy_descriptor(process: int, descriptor: int) -> int:
    """One of ours for what another process has open."""
    # conda-forge's Python lacks os.pidfd_open.
    handle = _system_call(_ON_EVERY_MACHINE["pidfd_open"], process, 0)
    try:
        return _system_call(_PIDFD_GETFD, handle, descriptor, 0)
    finally:
        os.close(handle)
