"""The `assay` command."""

import gc
import os
import sys

from assay.version import __version__


def main() -> None:
    # Answered before anything is imported.
    if sys.argv[1:] in (["--version"], ["-v"]):
        print(f"assay {__version__}")
        return
    if sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:
        # No accent in a test's file could reach a path, a command or a variable. Tests keep the locale as it is.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if sys.flags.optimize and "PYTHONOPTIMIZE" in os.environ:
        # Plugins and test files that are loaded here may judge with `assert`.
        del os.environ["PYTHONOPTIMIZE"]
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    import signal

    # Until there is something to wind up, Ctrl-C needs no handler, and Python's own would print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Nearly all that we allocate lives to the end, so looking for garbage is mostly wasted.
    gc.set_threshold(100_000)
    from assay.cli.main import start

    start()


if __name__ == "__main__":
    main()
