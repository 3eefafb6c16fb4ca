"""Permissions, and moving or removing what an earlier run left."""

import glob
import os
import re
import shutil
import stat
import time

_ACCESS = {"read": os.R_OK, "write": os.W_OK, "execute": os.X_OK}
_WHO = {"owner": "u", "group": "g", "world": "o"}
_BITS = {
    "u": {"r": 0o400, "w": 0o200, "x": 0o100, "s": 0o4100, "-": 0},
    "g": {"r": 0o40, "w": 0o20, "x": 0o10, "s": 0o2010, "-": 0},
    "o": {"r": 0o4, "w": 0o2, "x": 0o1, "s": 0o1, "-": 0},
}


def filemode(path: str) -> int:
    return stat.S_IMODE(os.stat(path).st_mode)


def get_permissions(path_or_fmode: str | int, which: str) -> bool:
    """`which` is read, write, execute, setuid, or such as `group rx`. With a dash, as in `r-x`, it must be exact."""
    if which in _ACCESS:
        return os.access(path_or_fmode, _ACCESS[which])
    mode = path_or_fmode if isinstance(path_or_fmode, int) else filemode(path_or_fmode)
    if which == "setuid":
        return bool(mode & stat.S_ISUID)
    whose, letters = which.split()
    wanted = _bits(_WHO[whose], letters)
    compared = _bits(_WHO[whose], "rws") if "-" in letters else wanted
    return mode & compared == wanted


def change_permissions(pathname: str, spec: str, *more_specs: str) -> None:
    os.chmod(pathname, change_filemode(filemode(pathname), spec, *more_specs))


def change_filemode(fmode: int, spec: str, *more_specs: str) -> int:
    """Each spec is as for chmod, such as `u+x` or `g=rx`."""
    for change in (spec, *more_specs):
        if not re.fullmatch(r"[ugo][-+=][-rwxs]+", change):
            raise ValueError(f"{change!r} should look like u+x or g=rx")
        who, action, bits = change[0], change[1], _bits(change[0], change[2:])
        if action == "=":
            fmode &= ~_bits(who, "rws")
        fmode = fmode & ~bits if action == "-" else fmode | bits
    return fmode


def _bits(who: str, letters: str) -> int:
    bits = 0
    for letter in letters:
        bits |= _BITS[who][letter]
    return bits


def move_aside_existing_path(path: str, keep: int = 1) -> None:
    """Rename it to PATH.old0, and the older ones upward. Only the newest `keep` of them stay."""
    if not os.path.exists(path):
        return
    stem = f"{os.path.abspath(path)}.old"
    endings = (name.removeprefix(stem) for name in glob.glob(f"{glob.escape(stem)}*"))
    for ending in sorted(filter(str.isdecimal, endings), key=int, reverse=True):
        if int(ending) + 1 < keep:
            os.rename(stem + ending, f"{stem}{int(ending) + 1}")
        else:
            fault_tolerant_remove(stem + ending)
    if keep > 0:
        os.rename(path, f"{stem}0")


def fault_tolerant_remove(path: str, num_attempts: int = 5) -> None:
    """Remove a file, link or folder. A network filesystem may need several attempts."""
    for attempts_left in reversed(range(num_attempts)):
        try:
            if os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path)
            elif os.path.lexists(path):
                os.unlink(path)
            return
        except OSError:
            if not attempts_left:
                raise
            time.sleep(1)
