"""Keeps one broken TLS connection from breaking the others on its thread.

OpenSSL has one queue of errors for each thread. Newer Pythons leave a broken pipe in it, and the next connection that
has to wait for data is then taken for broken too: https://github.com/python/cpython/issues/148594.
"""

import contextlib
import ssl

from tornado.iostream import IOStream, SSLIOStream

_SPARE_CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def keep_tls_errors_apart() -> None:
    """Tornado, which holds Dask's connections, closes one as soon as it fails."""
    SSLIOStream.close_fd = _close_and_forget_errors  # type: ignore[method-assign]


def _close_and_forget_errors(self: IOStream) -> None:
    IOStream.close_fd(self)
    # Python has no call that only empties the queue, but does empty it when it refuses a list of ciphers.
    with contextlib.suppress(ssl.SSLError):
        _SPARE_CONTEXT.set_ciphers("no-such-cipher")
