"""A socket to the primary, logged in, by way of PyMongo. All use of its private API is here.

Its public API adds fields to a command and converts values, so we take the socket and close the client. That also
stops the monitors, whose `hello` a server would list among its current operations.
"""

import socket
import threading
import time
from typing import Any

from assay.model.problems import AssayError
from assay.process.programs import extra_command
from assay.protocols.mongo.uri import MongoUri

_LOOK_EVERY_MS = 250
_patching = threading.Lock()


def open_socket(uri: MongoUri, timeout_s: float) -> socket.socket:
    """Raises OSError, whose text may hold secrets, if the server cannot be reached or refuses the login."""
    try:
        import pymongo
    except ImportError:
        raise AssayError(f"this URI needs PyMongo: {extra_command('docdb')}") from None
    from pymongo import common, errors

    limit_ms = max(int(timeout_s * 1000), 1)
    with _patching:
        # The driver refuses old servers for the sake of features that we do not use.
        oldest = common.MIN_SUPPORTED_WIRE_VERSION
        common.MIN_SUPPORTED_WIRE_VERSION = 0
        try:
            _check_options(uri)
            client: pymongo.MongoClient[Any] = pymongo.MongoClient(
                uri.with_secrets(),
                serverMonitoringMode="poll",
                serverSelectionTimeoutMS=_LOOK_EVERY_MS,
                connectTimeoutMS=limit_ms,
                socketTimeoutMS=limit_ms,
                minPoolSize=0,
            )
            with client:
                return _take_socket(client, time.monotonic() + timeout_s)
        except errors.OperationFailure as error:
            raise OSError(f"the login was refused: {(error.details or {}).get('errmsg', error)}") from None
        except (errors.PyMongoError, ValueError, TypeError) as error:
            raise OSError(str(error)) from None
        finally:
            common.MIN_SUPPORTED_WIRE_VERSION = oldest


def _check_options(uri: MongoUri) -> None:
    """The client only warns of a misspelt option, and would go on without the TLS that was meant."""
    from pymongo import errors, uri_parser

    for name, value in uri.options:
        try:
            uri_parser.split_options(f"{name}={value}", warn=False)
        except (errors.PyMongoError, ValueError, TypeError, OSError) as error:
            raise OSError(f"the URI's option {name}: {error}") from None


def _take_socket(client: Any, deadline: float) -> socket.socket:
    from pymongo.errors import ServerSelectionTimeoutError

    while True:
        try:
            with client._conn_for_writes(None, "connect") as pooled:
                # The pool forgets a closed connection, and leaves its socket alone.
                pooled.closed = True
                taken: socket.socket = pooled.conn.get_conn
                return taken
        except ServerSelectionTimeoutError as error:
            # Waiting helps with a slow link or an election, but not once every server has refused.
            causes = [server.error for server in client.topology_description.server_descriptions().values()]
            if causes and all(causes):
                raise OSError(str(causes[0]).partition(" (configured timeouts")[0]) from None
            if time.monotonic() >= deadline:
                raise OSError(str(error).partition(", Timeout:")[0]) from None
