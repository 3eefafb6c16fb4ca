"""A Python that has started, and forks for each script that it is asked to run. Its stdin is the worker's socket."""

import _socket
import gc
import marshal
import os
import sys

_MESSAGE_BYTES = 1 << 17


def _started_plainly() -> bool:
    """Whether a fork of this process is as good as a fresh one. Tracers, threads and start-up code are not."""
    library = os.path.dirname(os.__file__)
    customised = [sys.modules[name] for name in ("sitecustomize", "usercustomize") if name in sys.modules]
    return (
        not (sys.flags.inspect or sys.flags.safe_path or sys.gettrace() or sys.getprofile())
        and "coverage" not in sys.modules
        and len(os.listdir("/proc/self/task")) == 1
        and all(os.path.dirname(module.__file__ or "") == library for module in customised)
    )


def _serve(worker: _socket.socket) -> bytes:
    """Returns only in a new process, which has the streams of the request that it returns."""
    while True:
        request, rights, _, _ = worker.recvmsg(_MESSAGE_BYTES, _socket.CMSG_SPACE(12))
        if not request:
            os._exit(0)
        streams = memoryview(rights[0][2]).cast("i").tolist()
        gate, latch = os.pipe()
        # Two forks make the script an orphan, which the worker adopts: it then sees the exit status itself.
        if not (between := os.fork()):
            if os.fork():
                os._exit(0)
            os.close(latch)
            os.read(gate, 1)
            os.close(gate)
            os.setsid()
            worker.send(b"%d" % os.getpid())
            worker.detach()
            for number, descriptor in enumerate(streams):
                os.dup2(descriptor, number)
                os.close(descriptor)
            return request
        os.waitpid(between, 0)
        for descriptor in (gate, latch, *streams):
            os.close(descriptor)


def _run(folder: bytes, words: list[bytes], variables: dict[bytes, bytes]) -> None:
    """Do what `python SCRIPT` does."""
    directory, argv = os.fsdecode(folder), list(map(os.fsdecode, words))
    os.chdir(directory)
    os.environb.update(variables)
    path = os.path.join(os.getcwd(), argv[0])
    sys.argv, sys.orig_argv = argv, [sys.orig_argv[0], *argv]
    sys.path[:1] = [os.path.dirname(os.path.realpath(path)), directory]
    # An earlier case may have made a folder that was missing when this Python started.
    sys.path_importer_cache.clear()
    # The old object remembers that it was opened on a socket.
    sys.stdin = open(0, encoding=sys.stdin.encoding, errors=sys.stdin.errors, closefd=False)  # noqa: SIM115
    sys.stdin.buffer.raw.name = "<stdin>"  # type: ignore[attr-defined]
    vars(sys)["__stdin__"] = sys.stdin
    starter = sys.modules["__main__"]
    script = sys.modules["__main__"] = type(sys)("__main__")
    vars(script).update(
        __loader__=type(starter.__loader__)("__main__", path),  # type: ignore[call-arg]
        __builtins__=sys.modules["builtins"],
        __file__=path,
        __cached__=None,
    )
    if sys.version_info < (3, 14):
        script.__annotations__ = {}
    try:
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
        del file
        exec(code, vars(script))
    except SystemExit:
        raise
    except BaseException as error:
        failure = error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
    else:
        return
    for name in ("stderr", "stdout"):
        try:
            getattr(sys, name).flush()
        except Exception:
            continue
    sys.last_type, sys.last_value, sys.last_traceback = type(failure), failure, failure.__traceback__
    sys.excepthook(type(failure), failure, failure.__traceback__)
    if isinstance(failure, KeyboardInterrupt):
        # Python answers this one by ending itself with the signal. It has been printed already.
        sys.excepthook = lambda *_: None
        raise failure
    # Not `sys.exit`, which the script may have mocked.
    raise SystemExit(1)


if __name__ == "__main__" and _started_plainly():
    _worker = _socket.socket(fileno=0)
    # `canary` needs these. It is not loaded itself, because importing it has effects.
    for _name in ("__future__", "_json"):
        __import__(_name)
    # The first call builds the classes of the syntax tree, which takes longer than a small script.
    compile("", "", "exec")
    _worker.send(marshal.dumps([name for name in sys.modules if "." not in name]))
    # A fork that collects garbage would otherwise touch, and so copy, every page.
    gc.freeze()
    _run(*marshal.loads(_serve(_worker)))
