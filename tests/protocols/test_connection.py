"""The connection by itself: URIs, old servers, and which throttled commands are sent again."""

import contextlib
import socket
import subprocess
import sys
import threading

import pytest

from assay.model.problems import AssayError
from assay.protocols.mongo.bson import Double, Int32
from assay.protocols.mongo.connection import CommandTimeout, Connection, ConnectionLost
from assay.protocols.mongo.uri import MongoUri
from mongod import USER, certificate, free_port, mongod
from scripted_mongo import scripted

PING = {"ping": Int32(1), "$db": "admin"}
OK = {"ok": Double.of(1)}
THROTTLED = {"ok": 0.0, "code": 16500, "errmsg": "Error=16500, RetryAfterMs=5"}


def connected(uri):
    return contextlib.closing(Connection(uri, 10))


@pytest.mark.parametrize(
    "rest",
    [
        "account:a2V5a2V5==@{host}/?ssl=true&replicaSet=globaldb&retrywrites=false&maxIdleTimeMS=120000&appName=@account@",
        "me:a2V5a2V5@{host}/?tls=true&authMechanism=SCRAM-SHA-256&retrywrites=false&maxIdleTimeMS=120000",
        "me:a2V5a2V5@{host}/?tls=true&tlsCAFile={ca}&replicaSet=rs0&readPreference=secondaryPreferred&retryWrites=false",
        "me:a2V5a2V5@{host}/?ssl=true&ssl_ca_certs={ca}",
        "me:a2V5a2V5@{host}/id?loadBalanced=true&tls=true&authMechanism=SCRAM-SHA-256&retryWrites=false",
        "me:a2V5a2V5@{host}/me?authMechanism=PLAIN&authSource=$external&ssl=true&retryWrites=false&loadBalanced=true",
        "me:a2V5a2V5@{host}?tls=true&tlsCaFile={ca}",
    ],
    ids=["cosmos-ru", "cosmos-vcore", "documentdb", "documentdb-old", "firestore", "oracle", "original"],
)
def test_a_vendors_uri_gets_as_far_as_the_socket(rest, tmp_path):
    ca, _ = certificate(tmp_path)
    with pytest.raises(ConnectionLost, match="Connection refused") as raised:
        Connection("mongodb://" + rest.format(host=f"127.0.0.1:{free_port()}", ca=ca), 10)
    assert "a2V5" not in str(raised.value)


def test_srv_records_lead_to_the_server(monkeypatch):
    import dns.name
    import dns.resolver
    from dns.rdtypes.IN.SRV import SRV

    def resolve(name, kind, **options):
        if kind != "SRV":
            raise dns.resolver.NoAnswer
        assert name == "_mongodb._tcp.cluster.assay.test"
        return [SRV("IN", "SRV", 0, 0, server.port, dns.name.from_text("node.assay.test"))]

    real = socket.getaddrinfo
    monkeypatch.setattr(dns.resolver, "resolve", resolve)
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **more: real("127.0.0.1", *rest, **more))
    with scripted() as server, connected("mongodb+srv://cluster.assay.test/?tls=false") as connection:
        assert connection.command(PING, 10) == OK


@pytest.mark.parametrize("password", ["hun/ter", "hun@ter", "12?hun=ter", "12/hunter", "hun?ter"])
def test_a_badly_escaped_password_is_refused_unshown(password):
    with pytest.raises(AssayError, match="%40") as raised:
        MongoUri.parse(f"mongodb://localhost:{password}@127.0.0.1/db")
    assert "hun" not in str(raised.value)


def test_a_misspelt_option_is_refused_before_the_password_leaves():
    with scripted() as server, pytest.raises(AssayError, match="tsl"):
        Connection(f"mongodb://me:secret@{server.host}/?tsl=true&authMechanism=PLAIN", 10)
    assert server.payloads == []


def test_a_server_too_old_for_pymongo_is_reached_with_tls_and_a_login_until_it_dies():
    with mongod("4.2", tls_login=True) as server, connected(server.uri) as connection:
        status = connection.command({"connectionStatus": Int32(1), "$db": "admin"}, 10)
        assert status["authInfo"]["authenticatedUsers"] == [{"user": USER, "db": "admin"}]
        assert connection.address == f"mongodb://127.0.0.1:{server.port}"
        server.kill()
        for cause in ("lost the connection", "cannot connect", "cannot connect"):
            with pytest.raises(ConnectionLost, match=cause):
                connection.command(PING, 10)


def test_a_bare_uri_of_a_secondary_leads_to_the_primary():
    with scripted(setName="rs") as primary, scripted(setName="rs", secondary=True) as secondary:
        primary.hello["hosts"] = secondary.hello["hosts"] = [primary.host, secondary.host]
        secondary.hello |= {"ismaster": False, "isWritablePrimary": False}
        with connected(secondary.uri) as connection:
            connection.command(PING, 10)
    assert (len(primary.payloads), len(secondary.payloads)) == (1, 0)


def test_a_late_reply_never_answers_the_next_command():
    def answer(command):
        if "slow" in command:
            timed_out.wait(10)
        return {"to": next(iter(command))}

    timed_out = threading.Event()
    with scripted(answer) as server, connected(server.uri) as connection:
        with pytest.raises(CommandTimeout):
            connection.command({"slow": True}, 0.1)
        timed_out.set()
        assert connection.command(PING, 10) == {"to": "ping"}


@pytest.mark.parametrize(
    ("command", "refusal", "sent"),
    [
        ({"find": "c"}, THROTTLED, 2),
        ({"find": "c"}, {"ok": 0.0, "code": 2}, 1),
        ({"insert": "c", "documents": [{}]}, THROTTLED, 2),
        ({"insert": "c", "documents": [{}, {}]}, THROTTLED, 1),
        ({"insert": "c", "documents": [{}, {}]}, {"ok": 1.0, "n": 0, "writeErrors": [{"code": 16500}]}, 2),
        ({"insert": "c", "documents": [{}, {}]}, {"ok": 1.0, "n": 1, "writeErrors": [{"code": 16500}]}, 1),
        ({"update": "c", "updates": [{"multi": True}]}, THROTTLED, 1),
        ({"delete": "c", "deletes": [{"limit": Int32(0)}]}, THROTTLED, 1),
        ({"aggregate": "c", "pipeline": [{"$merge": "d"}]}, THROTTLED, 1),
    ],
)
def test_a_throttled_command_is_sent_again_only_if_nothing_was_applied(command, refusal, sent):
    replies = iter([refusal, {"ok": 1.0}])
    with scripted(lambda _: next(replies)) as server, connected(server.uri) as connection:
        assert (connection.command(command, 10) == OK) == (sent == 2)
    assert len(server.payloads) == sent


def test_throttling_without_end_is_a_timeout():
    with scripted(lambda _: THROTTLED) as server, connected(server.uri) as connection:  # noqa: SIM117
        with pytest.raises(CommandTimeout, match="kept throttling"):
            connection.command(PING, 1)


def test_without_pymongo_a_bare_uri_works_and_a_login_says_what_to_install():
    program = (
        "import sys; sys.modules['pymongo'] = None; from assay.protocols.mongo.connection import Connection; "
        "print(Connection(sys.argv[1], 10).address); Connection(sys.argv[2], 10)"
    )
    with scripted() as server:
        uris = [server.uri, f"mongodb://me:secret@{server.host}/"]
        done = subprocess.run([sys.executable, "-c", program, *uris], capture_output=True, text=True)
    assert done.stdout == f"mongodb://{server.host}\n"
    assert f"this URI needs PyMongo: {sys.executable} -m pip install 'pymongo" in done.stderr
