"""Read users' files, in whichever Unicode encoding their editor chose."""

import codecs
import errno
import json
import os
import stat

from assay.files.paths import misnamed, with_an_extension
from assay.model.problems import AssayError

_MIB = 1024 * 1024
MAX_FILE_BYTES = 256 * _MIB
MAX_TEXT_BYTES = 16 * _MIB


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


def read_python(path: str, shown: str) -> bytes:
    """The bytes of a file that Python is to run. Python would take UTF-16 for stray NUL bytes."""
    data = read_bytes(path, shown, MAX_TEXT_BYTES)
    encoding = json.detect_encoding(data)
    if not encoding.startswith("utf-8"):
        raise AssayError(f"is saved as {encoding.upper()}, which Python cannot run", shown, 1, help="save it as UTF-8")
    if b"\0" in data:
        line = data.count(b"\n", 0, data.index(0)) + 1
        raise AssayError("holds a NUL byte", shown, line, help="remove it")
    return data


def decode(data: bytes, shown: str) -> str:
    """The text of UTF-8, 16 or 32, without its byte order mark. Line ends stay as they are."""
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace")
        line, column = place_after(before)
        message = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}"
        raise AssayError(message, shown, line, column, help="save it as UTF-8") from None


def encode_like(text: str, original: bytes) -> bytes:
    """`text` in the encoding of `original`, with a byte order mark if that had one."""
    encoding = json.detect_encoding(original)
    if encoding in ("utf-16", "utf-32"):
        # These codecs would write this machine's byte order, not the file's.
        order = "le" if original.startswith(codecs.BOM_UTF16_LE) else "be"
        return f"\ufeff{text}".encode(f"{encoding}-{order}")
    return text.encode(encoding)


def place_after(text: str) -> tuple[int, int]:
    """The line and the column of what follows `text`."""
    text = _with_line_feeds(text)
    return text.count("\n") + 1, len(text) - text.rfind("\n")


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
    # The stated size is only a hint: the file may be growing.
    chunks = []
    size = 0
    while chunk := os.read(descriptor, max(status.st_size - size, 8192)):
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            raise _too_large(shown, limit)
    return b"".join(chunks)


def _too_large(shown: str, limit: int) -> AssayError:
    mebibytes, rest = divmod(limit, _MIB)
    amount = f"{limit} bytes" if rest else f"{mebibytes} MiB"
    return AssayError(f"the file is larger than the limit of {amount}", shown, help="split it, or make it smaller")


def _unreadable(path: str, shown: str, error: OSError) -> AssayError:
    if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP) and os.path.islink(path):
        message = f"this symbolic link points to {os.readlink(path)!r}, which leads to no file"
        return AssayError(message, shown, help="restore its target, or replace the link with a file")
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        sibling = misnamed(path) or with_an_extension(path)
        remedy = "create it"
        if sibling:
            remedy = f"found {sibling!r} beside it: rename that to {os.path.basename(path)!r}"
        return AssayError("the file is missing", shown, help=remedy)
    if isinstance(error, PermissionError):
        remedy = "give yourself permission to read it and to enter its folders"
    else:
        remedy = "check that it is a regular file on a working disk"
    return AssayError(f"the file cannot be read: {error.strerror}", shown, help=remedy)
