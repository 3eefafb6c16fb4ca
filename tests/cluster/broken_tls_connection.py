"""Break one TLS connection, and then use another. This is a script, since only newer Pythons confuse the two."""

import asyncio
import socket
import tempfile

from distributed.comm import CommClosedError, connect

from assay.cluster.opening import open_cluster
from assay.model.resources import ClusterRequest, Node


async def break_one_and_use_another(client):
    options = client.security.get_connection_args("client")
    healthy = await connect(client.scheduler.address, **options)
    broken = await connect(client.scheduler.address, **options)
    # SSLSocket's own shutdown would take TLS off the socket.
    socket.socket.shutdown(broken.stream.socket, socket.SHUT_WR)
    try:
        await broken.write({"op": "echo", "data": "the broken one answers"})
        print(await broken.read())
    except CommClosedError:
        print("one is broken")
    # The read begins first, so that it has to wait.
    answer, _ = await asyncio.gather(healthy.read(), healthy.write({"op": "echo", "data": "the other answers"}))
    print(answer)
    await healthy.close()


if __name__ == "__main__":
    request = ClusterRequest(kind="local", nodes=[Node("assay", {"cpus": {"0": 1}})])
    with tempfile.TemporaryDirectory() as folder, open_cluster(request, folder, print) as cluster:
        cluster.client.sync(break_one_and_use_another, cluster.client)
