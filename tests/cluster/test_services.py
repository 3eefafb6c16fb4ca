"""A target's service, for workers that do not share a loopback address."""

import contextlib
import os
import sys

from assay.process.servers import reserve_port
from cluster.clusters import existing_cluster
from harness import require, skip_without
from pyt_files import pyt

# Joins a loopback port of one network namespace to the same port of another, through a socket file.
BRIDGE = """
import asyncio, contextlib, sys

async def copy(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)

def joined_to(connect, *address):
    async def serve(reader, writer):
        far_reader, far_writer = await connect(*address)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
    return serve

async def main(ours, theirs):
    for port in ours.split(","):
        await asyncio.start_unix_server(joined_to(asyncio.open_connection, "127.0.0.1", port), f"{port}.socket")
    for port in theirs.split(","):
        await asyncio.start_server(joined_to(asyncio.open_unix_connection, f"{port}.socket"), "127.0.0.1", port)
    print("bridged", flush=True)
    await asyncio.Event().wait()

asyncio.run(main(*sys.argv[1:]))
"""
TARGET = """
    [targets.web]
    env = {{ URL = "http://127.0.0.1:${{port}}/big" }}
    [targets.web.service]
    command = ["{python}", "-m", "http.server", "--bind", "127.0.0.1", "${{port}}"]
"""
FETCH = """
    import http.client
    connection = http.client.HTTPConnection(os.environ["URL"].split("/")[2])
    connection.request("GET", "/big")
    assert connection.getresponse().read() == Path(os.environ["PROJECT"], "big").read_bytes()
    print(os.readlink("/proc/self/ns/net"))
"""


def test_cases_reach_the_service_from_another_machine(project):
    unshare = [require("unshare"), "--net", "sh", "-c", f'{require("ip")} link set lo up && exec "$@"', "sh"]
    if os.geteuid() != 0:
        skip_without("root, to make a network namespace")
    project.write("assay.toml", TARGET.format(python=sys.executable))
    project.write("big", bytes(range(256)) * 8192)
    pyt(project, "wide", "d.cpus(2)", FETCH)
    pyt(project, "device", "d.gpus(1)", FETCH)
    with existing_cluster(project, workers=0) as cluster:
        with contextlib.ExitStack() as stack:
            near, far = (str(stack.enter_context(reserve_port())) for _ in range(2))
        ours = f"{near},{cluster.address.rpartition(':')[2]}"
        outside = cluster.start("outside", sys.executable, "-c", BRIDGE, ours, far)
        inside = cluster.start("inside", *unshare, sys.executable, "-c", BRIDGE, far, ours)
        cluster.wait_for(outside, "outside", "bridged")
        cluster.wait_for(inside, "inside", "bridged")
        cluster.add_worker("--worker-port", near, threads=2)
        elsewhere = [require("nsenter"), f"--target={inside.pid}", "--net"]
        cluster.add_worker("--worker-port", far, "--resources", "gpus=1", prefix=elsewhere)
        cluster.wait_for_workers()

        run = project.assay("run", "--cluster", cluster.address, "--target", "web")

    cases = [run.case(name, "web") for name in ("wide", "device")]
    assert [case["status"] for case in cases] == ["pass", "pass"], run.output
    assert cases[0]["stdout"] != cases[1]["stdout"]
    assert run.exit_code == 0
