"""Real MongoDB and SecantusDB servers and a real mongosh, installed under `.tools/` on first use."""

import contextlib
import fcntl
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from assay.protocols.mongo.bson import Int32
from assay.protocols.mongo.connection import Connection
from harness import REPOSITORY, require, skip_without, wait_until
from peers import TOOLS, peer

VERSIONS = {"8": "8.3.7", "4.2": "4.2.15"}
MONGOSH = "2.12.0"
USER, PASSWORD = "tester", "s3cret/p@ss-w0rd"
CORPUS = REPOSITORY.parent / "shared/corpus/opendocdb-cts/cts"
# That suite lists all activity on the server, so any other client fails it.
WITHOUT_CURRENT_OP = ("-k", "not currentOp")


def corpus():
    return CORPUS if CORPUS.is_dir() else skip_without("../shared/corpus/opendocdb-cts")


def mongod_program(version="8"):
    package = f"mongodb={VERSIONS[version]}"
    options = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", package, "--prefix"]
    return _installed(package.replace("=", "-"), "micromamba", options) / "bin/mongod"


def mongosh():
    options = ["install", "--no-audit", "--no-fund", "--loglevel=error", f"mongosh@{MONGOSH}", "--prefix"]
    return _installed(f"mongosh-{MONGOSH}", "npm", options) / "node_modules/.bin/mongosh"


def _installed(name, installer, options):
    home = TOOLS.resolve() / name
    home.parent.mkdir(exist_ok=True)
    with open(TOOLS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "installed").exists():
            shutil.rmtree(home, ignore_errors=True)
            subprocess.run([require(installer), *options, home], check=True)
            (home / "installed").touch()
    return home


def certificate(folder):
    """A self-signed one for 127.0.0.1, and a file that holds it with its key."""
    public, key, both = (folder / name for name in ("certificate.pem", "key.pem", "both.pem"))
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [require("openssl"), *request.split(), "-out", public, "-keyout", key], check=True, capture_output=True
    )
    both.write_text(key.read_text() + public.read_text())
    return public, both


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    uri: str
    """Has no database, and ends in `/` unless it has options."""
    ca_file: Path | None

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def mongod(version="8", *, replica_set=False, tls_login=False):
    program = mongod_program(version)
    with tempfile.TemporaryDirectory(prefix="assay-test-mongod-") as scratch:
        folder, port, ca_file = Path(scratch), free_port(), None
        (folder / "data").mkdir()
        command = [program, "--dbpath", folder / "data", "--bind_ip", "127.0.0.1", "--port", str(port)]
        command += ["--nounixsocket", "--wiredTigerCacheSizeGB", "0.25"]
        login, options = "", []
        if replica_set:
            command += ["--replSet", "rs0"]
            options.append("replicaSet=rs0")
        if tls_login:
            ca_file, both = certificate(folder)
            command += ["--auth", "--tlsMode", "requireTLS", "--tlsCertificateKeyFile", both, "--tlsCAFile", ca_file]
            command.append("--tlsAllowConnectionsWithoutCertificates")
            login = f"{USER}:{quote(PASSWORD, safe='')}@"
            options += ["tls=true", f"tlsCAFile={ca_file}"]
        uri = f"mongodb://{login}127.0.0.1:{port}/?{'&'.join(options)}".removesuffix("?")
        with open(folder / "log", "w") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        server = Server(process, port, uri, ca_file)
        try:
            wait_until(lambda: _is_ready(process, folder / "log"), seconds=60)
            if replica_set or tls_login:
                _set_up(server, replica_set)
            yield server
        finally:
            server.kill()


def secantus_command(port, folder):
    program = peer("SecantusDB") / "secantusd-py"
    return [str(program), "--host", "127.0.0.1", "--port", str(port), "--storage-path", str(folder)]


@contextlib.contextmanager
def secantus():
    """SecantusDB, a MongoDB-compatible server that is still being built."""
    with tempfile.TemporaryDirectory(prefix="assay-test-secantus-") as scratch:
        port = free_port()
        command = secantus_command(port, Path(scratch) / "data")
        with open(Path(scratch) / "log", "w") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        server = Server(process, port, f"mongodb://127.0.0.1:{port}/", None)
        try:
            wait_until(lambda: _is_listening(server), seconds=60)
            yield server
        finally:
            server.kill()


def _is_listening(server):
    assert server.process.poll() is None, "the server stopped"
    with socket.socket() as link:
        return link.connect_ex(("127.0.0.1", server.port)) == 0


def _is_ready(process, log):
    text = log.read_text(errors="replace")
    assert process.poll() is None, f"mongod stopped:\n{text[-3000:]}"
    return "waiting for connections" in text.lower()


def _set_up(server, replica_set):
    """With our own connection, since PyMongo refuses 4.2."""
    tls = f"&tls=true&tlsCAFile={server.ca_file}" if server.ca_file else ""
    with contextlib.closing(Connection(f"mongodb://127.0.0.1:{server.port}/?directConnection=true{tls}", 30)) as link:

        def admin(**command):
            reply = link.command(command | {"$db": "admin"}, 30)
            assert reply["ok"].value == 1, reply
            return reply

        if replica_set:
            admin(replSetInitiate={"_id": "rs0", "members": [{"_id": Int32(0), "host": f"127.0.0.1:{server.port}"}]})
            wait_until(lambda: admin(isMaster=Int32(1))["ismaster"])
        if tls:
            admin(createUser=USER, pwd=PASSWORD, roles=["root"])
