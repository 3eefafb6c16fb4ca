"""Read users' files, in whichever Unicode encoding their editor chose."""

import errno
import os
import stat

from assay.files.paths import misnamed, with_an_extension
from assay.model.problems import AssayError

_MIB = 1024 * 1024
MAX_FILE_BYTES = 256 * _MIB
MAX_TEXT_BYTES = 16 * _MIB

# UTF-32 comes first: its little-endian mark begins with that of UTF-16.
_MARKS = {
    "utf-32-le": b"\xff\xfe\0\0",
    "utf-32-be": b"\0\0\xfe\xff",
    "utf-16-le": b"\xff\xfe",
    "utf-16-be": b"\xfe\xff",
    "utf-8-sig": b"\xef\xbb\xbf",
}
_ANY_MARK = tuple(_MARKS.values())


def read_bytes(path: str, shown: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """The content of a regular file. Errors name the file as `shown`."""
    try:
        # Without O_NONBLOCK, opening a FIFO waits for a writer.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            return _read_regular(descriptor, shown, limit)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise _unreadable(path, shown, error) from None


def read_text(path: str, shown: str, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a file, with every line ending in LF."""
    return _with_line_feeds(decode(read_bytes(path, shown, limit), shown))


def encoding_of(data: bytes) -> str:
    """The codec for `data`: by its byte order mark, else by the zero bytes of an ASCII first character."""
    if data.startswith(_ANY_MARK):
        return next(name for name, mark in _MARKS.items() if data.startswith(mark))
    # Two bytes prove nothing: `1\0` is more likely a stray NUL than UTF-16.
    if len(data) < 4 or len(data) % 2 or (data[0] and data[1]):
        return "utf-8"
    if len(data) % 4 == 0:
        if data[0] and data[1:4] == b"\0\0\0":
            return "utf-32-le"
        if data[3] and data[:3] == b"\0\0\0":
            return "utf-32-be"
    if data[0]:
        return "utf-16-le"
    return "utf-16-be" if data[1] else "utf-8"


def decode(data: bytes, shown: str) -> str:
    """The text without its byte order mark. Line ends stay as they are."""
    if data.isascii() and 0 not in data[:4]:
        return data.decode()
    mark, codec = _mark_and_codec(data)
    body = data[len(mark) :]
    try:
        return body.decode(codec)
    except UnicodeDecodeError as error:
        before = _with_line_feeds(body[: error.start].decode(codec, "replace"))
        raise AssayError(
            f"byte 0x{body[error.start]:02x} is not valid {codec.upper()}",
            shown,
            before.count("\n") + 1,
            len(before) - before.rfind("\n"),
            help="save it as UTF-8",
        ) from None


def read_python(path: str, shown: str) -> bytes:
    """A file that Python is to run, which knows UTF-16 only as stray NUL bytes."""
    data = read_bytes(path, shown, MAX_TEXT_BYTES)
    if not (encoding := encoding_of(data)).startswith("utf-8"):
        raise AssayError(f"is saved as {encoding.upper()}, which Python cannot run", shown, 1, help="save it as UTF-8")
    if b"\0" in data:
        raise AssayError("holds a NUL byte", shown, data.count(b"\n", 0, data.index(0)) + 1, help="remove it")
    return data


def encode_like(text: str, original: bytes) -> bytes:
    """`text` in the encoding of `original`, with a byte order mark if that had one."""
    mark, codec = _mark_and_codec(original)
    return mark + text.encode(codec)


def _mark_and_codec(data: bytes) -> tuple[bytes, str]:
    encoding = encoding_of(data)
    mark = _MARKS.get(encoding, b"")
    return (mark if data.startswith(mark) else b""), encoding.removesuffix("-sig")


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _read_regular(descriptor: int, shown: str, limit: int) -> bytes:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        kinds = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a named pipe (FIFO)"}
        kind = kinds.get(stat.S_IFMT(status.st_mode), "a device")
        raise AssayError(f"this is {kind}, not a file", shown, help="put a regular file in its place")
    if status.st_size > limit:
        raise _too_large(shown, limit)
    chunks = [os.read(descriptor, status.st_size + 1)]
    if (size := len(chunks[0])) == status.st_size:
        return chunks[0]
    # The stated size is only a hint: the file may be growing.
    while size <= limit and (chunk := os.read(descriptor, max(status.st_size - size, 8192))):
        chunks.append(chunk)
        size += len(chunk)
    if size > limit:
        raise _too_large(shown, limit)
    return b"".join(chunks)


def _too_large(shown: str, limit: int) -> AssayError:
    amount = f"{limit // _MIB} MiB" if limit >= _MIB and limit % _MIB == 0 else f"{limit} bytes"
    return AssayError(f"the file is larger than the limit of {amount}", shown, help="split it, or make it smaller")


def _unreadable(path: str, shown: str, error: OSError) -> AssayError:
    if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP) and os.path.islink(path):
        message = f"this symbolic link points to {os.readlink(path)!r}, which leads to no file"
        return AssayError(message, shown, help="restore its target, or replace the link with a file")
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        sibling = misnamed(path) or with_an_extension(path)
        remedy = f"found {sibling!r} beside it: rename that to {os.path.basename(path)!r}" if sibling else "create it"
        return AssayError("the file is missing", shown, help=remedy)
    if isinstance(error, PermissionError):
        remedy = "give yourself permission to read it and to enter its folders"
    else:
        remedy = "check that it is a regular file on a working disk"
    return AssayError(f"the file cannot be read: {error.strerror}", shown, help=remedy)
