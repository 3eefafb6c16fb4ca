"""Messages between our own processes, over private sockets."""

import contextlib
import pickle
import select
import socket
from typing import Any

_HEADER = 8
_CHUNK = 1 << 16


class Channel:
    """A stream of messages, and a bell. A reader sleeps on the bell, so a message that can wait need not wake it."""

    def __init__(self, stream: socket.socket, bell: socket.socket) -> None:
        # Not MSG_DONTWAIT, which macOS ignores when sending.
        stream.setblocking(False)
        bell.setblocking(False)
        self._stream = stream
        self._bell = bell
        self._buffer = bytearray()
        self._unsent = bytearray()

    def fileno(self) -> int:
        """Readable when the peer has rung, or has gone."""
        return self._bell.fileno()

    def send(self, message: object, *, ring: bool = True) -> None:
        """Wait until it is sent. A peer that has gone is found out by `receive`, not here."""
        self._unsent += _frame(message)
        while not self.flush(ring=ring):
            room = select.poll()
            room.register(self._stream, select.POLLOUT)
            room.poll()

    def post(self, message: object) -> bool:
        """Send without waiting. False if some of it is left for `flush`."""
        self._unsent += _frame(message)
        return self.flush()

    def flush(self, *, ring: bool = True) -> bool:
        """True once nothing is left to send."""
        try:
            sent = self._stream.send(self._unsent)
            del self._unsent[:sent]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()
        if ring or self._unsent:
            with contextlib.suppress(OSError):
                self._bell.send(b"!")
        return not self._unsent

    def receive(self) -> list[Any] | None:
        """The whole messages that have arrived, without waiting. None once the peer has gone and all are read."""
        gone = _read(self._bell) == b""
        buffer = self._buffer
        while chunk := _read(self._stream):
            buffer += chunk
        messages = []
        while len(buffer) >= _HEADER:
            end = _HEADER + int.from_bytes(buffer[:_HEADER])
            if len(buffer) < end:
                break
            messages.append(pickle.loads(buffer[_HEADER:end]))
            del buffer[:end]
        return None if gone and not messages else messages

    def receive_blocking(self) -> list[Any] | None:
        """As `receive`, but waits for a message."""
        poll = select.poll()
        poll.register(self, select.POLLIN)
        while True:
            messages = self.receive()
            if messages != []:
                return messages
            poll.poll()

    def close(self) -> None:
        hang_up(self._stream)
        hang_up(self._bell)


def hang_up(connection: socket.socket) -> None:
    # A shutdown reaches the peer even if some fork still holds a copy of the descriptor.
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()


def _read(connection: socket.socket) -> bytes | None:
    """None if there is nothing yet; empty if there never will be."""
    try:
        return connection.recv(_CHUNK)
    except BlockingIOError:
        return None
    except ConnectionError:
        return b""


def _frame(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(body).to_bytes(_HEADER) + body
