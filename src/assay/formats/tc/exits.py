"""How a runner ended: whether a scenario expects that, and whether it was a crash."""

import re
import signal

from assay import AssayError, BrokenTest
from assay.process.launch import describe_exit

# What timeout(1) exits with.
TIMED_OUT = 124
# What a shell exits with if it cannot find or start a program, or if the program was killed.
_NOT_STARTED = (126, 127)
# SIGHUP is left out, since git exits with its 129 on a bad flag.
_DEADLY_SIGNALS = "INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM XCPU XFSZ SYS"
_KILLED = {128 + signal.Signals[f"SIG{name}"] for name in _DEADLY_SIGNALS.split()}

# How interpreters say that they lack a script, a module or a program. Each group is its name.
_MISSING_CODE = "(?m)" + "|".join(
    [
        r": can't open file '(.+)': \[Errno",
        r": No module named '?([\w.]+)",
        r"^ImportError: (?:cannot import name ')?([^':\n]+)",
        r'^  File "(.+\.py)", line \d+\n(?:    .*\n){1,2}(?:Syntax|Indentation|Tab)Error: ',
        r"in _execute_child\n(?:    .*\n){0,2}(?:FileNotFound|Permission)Error: .*: '(.+)'$",
        r": Cannot find (?:module|package) '([^'\n]+)'",
        r"^Error: spawn(?:Sync)? (.+) ENOENT$",
        r" -- (.+) \(LoadError\)$",
        r"^Can't (?:locate|open perl script) \"?([^\s\"]+)(?: in @INC|\")",
        r"^Error: (?:Could not find or load main class|Unable to access jarfile) (\S+)",
        r"sh: \d+: (?:[Cc]an't|cannot) open ([^:\n]+)",
    ]
)
_MOST_SEARCHED_CHARACTERS = 8000


def is_expected(code: int, wanted: str | None) -> bool:
    """`wanted` is as in `Settings.exit_code`."""
    if wanted == "any":
        return True
    if wanted == "nonzero":
        return code != 0
    return code == int(wanted or 0)


def is_a_crash(code: int) -> bool:
    return code < 0 or code in _NOT_STARTED or code in _KILLED


def missing_code(stderr: str, given: str) -> str | None:
    """The script, module or program that an interpreter could not load, when it ran on the input `given`."""
    for found in re.finditer(_MISSING_CODE, stderr[-_MOST_SEARCHED_CHARACTERS:]):
        missing = found[found.lastindex or 0]
        # An interpreter may be the program under test, and fail on what a scenario asks it to load.
        if missing not in given:
            return missing
    return None


def exit_error(code: int, stderr: str, given: str, when: str = "", remedy: str | None = None) -> AssayError:
    """The error for a runner that failed on the input `given`. It is a BrokenTest if the program was never reached."""
    message = f"the runner {describe_exit(code)}{when}"
    if code in _NOT_STARTED:
        return BrokenTest(message, help="a program that it calls is missing, or is not executable")
    if missing := missing_code(stderr, given):
        return BrokenTest(f"{message}: it could not load {missing}", help="install that, or correct its path")
    return AssayError(message, help=remedy)
