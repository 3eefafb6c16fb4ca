"""The X server behind a private desktop: unseen, or in a window on the user's display."""

import os
import random
import secrets
import socket
import struct
from collections.abc import Mapping

from assay import AssayError

_FAMILY_LOCAL, _FAMILY_ANY = 256, 65535


def server_program(show: bool, env: Mapping[str, str]) -> str:
    if show and not env.get("DISPLAY"):
        raise AssayError("--show needs a display to show the desktop on", help="set DISPLAY, or leave out --show")
    return "Xephyr" if show else "Xvfb"


def server_arguments(show: bool, number: int, width: int, height: int, authority: str) -> list[str]:
    """The server prints its number when it is ready. It has an abstract socket only, so it can leave no file."""
    size = f"{width}x{height}x24"
    screen = (
        ["-title", f"assay desktop :{number}", "-no-host-grab", "-screen", size] if show else ["-screen", "0", size]
    )
    listening = ["-displayfd", "1", "-auth", authority, "-nolisten", "tcp", "-nolisten", "unix"]
    return [f":{number}", *screen, *listening, "-noreset", "-dpi", "96", "-s", "0", "-br"]


def pick_number(other_than: int) -> int:
    """Far from the numbers of people's displays, whose sockets a container may see without their servers."""
    while True:
        number = random.SystemRandom().randrange(1000, 30000)
        if number != other_than and not os.path.lexists(f"/tmp/.X11-unix/X{number}"):
            return number


def write_authority(path: str, number: int) -> None:
    fields = (socket.gethostname().encode(), str(number).encode(), b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
    entry = b"".join(struct.pack(">H", len(field)) + field for field in fields)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.writelines(struct.pack(">H", family) + entry for family in (_FAMILY_LOCAL, _FAMILY_ANY))
