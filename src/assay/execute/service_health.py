"""How a case's worker asks the worker that hosts a target's service whether that service is still up.

They talk over loopback, not through the coordinator. That serves a cluster too, where a case runs on the machine
of its shared fixtures.
"""

import contextlib
import dataclasses
import hmac
import json
import math
import os
import select
import socket
from collections.abc import Callable
from typing import Any

from assay.model.problems import AssayError
from assay.model.results import Result
from assay.model.specs import TestSpec
from assay.model.status import Status
from assay.process.supervisor import Supervisor

_TALK_S = 5.0
_LONGEST_QUESTION = 1 << 16

# A port, and a word that keeps other programs on this machine from asking.
Contact = tuple[int, str]


class Listener:
    """The host's end. Each connection brings one line of JSON, and gets one back."""

    def __init__(self) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
        self._socket.setblocking(False)
        self.contact: Contact = self._socket.getsockname()[1], os.urandom(16).hex()
        self.fileno = self._socket.fileno
        self.close = self._socket.close

    def answer_one(self, answer: Callable[..., Any]) -> None:
        try:
            connection, _ = self._socket.accept()
        except OSError:
            return
        with connection:
            if (question := self._read(connection)) is not None:
                reply = json.dumps(answer(**question))
                # The case may have been cancelled meanwhile.
                with contextlib.suppress(OSError):
                    connection.sendall(reply.encode())

    def _read(self, connection: socket.socket) -> Any:
        connection.settimeout(_TALK_S)
        try:
            with connection.makefile("rb") as stream:
                word, _, question = stream.readline(_LONGEST_QUESTION).partition(b" ")
        except OSError:
            return None
        is_ours = hmac.compare_digest(word, self.contact[1].encode())
        return json.loads(question) if is_ours and question.endswith(b"\n") else None


class ServiceHealth:
    """The case's end, for one batch. A service's generation is the number of times that it has been lost."""

    def __init__(self, contact: Contact, supervisor: Supervisor, *, alone: bool) -> None:
        self._contact = contact
        self._supervisor = supervisor
        self._alone = alone
        self._generation: int | None = None
        self._loss: list[str] | None = None

    def begin(self, spec: TestSpec) -> bool:
        """Have the service started again if it is down. False if that failed. Raises Cancelled."""
        self._loss = None
        with self._supervisor.interrupts(cancellable=True):
            generation = self._ask({"settle": self._alone})
        if generation is None:
            return False
        # What a group's set-up and earlier cases did to the service went with it, so the rest is in doubt too.
        if self._generation is None or self._alone or spec.group is None:
            self._generation = generation
        return True

    def require_service(self, spec: TestSpec) -> None:
        """Before an answer is recorded as the expected one."""
        if self._look(spec, thorough=True):
            raise AssayError("not recorded, since the service was lost")

    def judge(self, spec: TestSpec, result: Result) -> Result:
        """Whatever a case found, it says nothing of the target if the service was lost while it ran."""
        if result.status is Status.CANCELLED:
            return result
        loss = self._look(spec, thorough=result.status is not Status.PASS)
        if loss is None:
            return result
        what, said = loss
        return dataclasses.replace(
            result,
            status=Status.ERROR,
            reason=f"{what} while this case ran{' alone' if self._alone else ''}",
            stderr=f"{result.stderr}\nthe service's stderr:\n{said}".lstrip() if said else result.stderr,
            inexcusable=True,
            service_lost=not self._alone,
        )

    def _look(self, spec: TestSpec, *, thorough: bool) -> list[str] | None:
        if self._loss is None:
            case = {"name": spec.name, "generation": self._generation, "alone": self._alone, "thorough": thorough}
            self._loss = self._ask({"after": case, "settle": self._alone}, ["the service's worker process died", ""])
        return self._loss

    def _ask(self, question: dict[str, Any], unanswered: Any = None) -> Any:
        port, word = self._contact
        try:
            with socket.create_connection(("127.0.0.1", port), _TALK_S) as connection:
                connection.sendall(f"{word} {json.dumps(question)}\n".encode())
                # A restart has the service's own time limit.
                self._supervisor.wait_for(connection.fileno(), select.POLLIN, math.inf)
                with connection.makefile("rb") as stream:
                    return json.load(stream)
        except (OSError, ValueError):
            return unanswered
