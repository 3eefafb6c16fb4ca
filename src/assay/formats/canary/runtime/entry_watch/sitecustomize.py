"""Python runs this before a script that may pass its tests by. It leaves a mark until the script checks something.

`running/conditional_tests.py` says what to look for. The script may be run by any Python 3.
"""

import os
import sys
import types

# What another process does cannot be seen from here. Nor can anything, once a debugger or coverage has taken over.
_OUT_OF_SIGHT = {"subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "sys.settrace"}
# By file and name: what starts a thread or a process of `multiprocessing`, and what runs a test of another module.
_LIBRARY_FUNCTIONS = {
    ("threading.py", "start"),
    ("process.py", "start"),
    ("case.py", "_callTestMethod"),
    ("doctest.py", "check_output"),
}


class _Watch:
    def __init__(self, mark: str, functions: str, lines: str, script: str) -> None:
        self._mark = mark
        self._functions = _LIBRARY_FUNCTIONS | {(script, name) for name in functions.split()}
        self._lines = set(map(int, lines.split()))
        self._script = script
        self._has_begun = False
        self._has_checked = False

    def trace(self, frame: types.FrameType, event: str, argument: object) -> object:
        file = os.path.basename(frame.f_code.co_filename)
        is_in_script = file == self._script
        if is_in_script and not self._has_begun:
            self._has_begun = True
            open(self._mark, "w").close()
        if (file, frame.f_code.co_name) in self._functions or (is_in_script and frame.f_lineno in self._lines):
            self._note_a_check()
        if self._has_checked and sys.gettrace() == self.trace:
            sys.settrace(None)
        return self.trace if is_in_script and not self._has_checked else None

    def audit(self, event: str, arguments: object) -> None:
        if event in _OUT_OF_SIGHT:
            self._note_a_check()

    def _note_a_check(self) -> None:
        if self._has_begun and not self._has_checked:
            self._has_checked = True
            os.unlink(self._mark)


def _step_aside() -> None:
    """Leave the path as it would be without this module, and run the one that it hides."""
    folder = os.path.dirname(__file__)
    sys.path.remove(folder)
    os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].replace(folder + os.pathsep, "", 1)
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_watch = _Watch(*os.environ.pop("ASSAY_ENTRY_WATCH").split("\n", 3))
_step_aside()
if hasattr(sys, "addaudithook") and not sys.gettrace():
    sys.settrace(_watch.trace)  # type: ignore[arg-type]
    sys.addaudithook(_watch.audit)
