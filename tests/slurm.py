"""A real Slurm, in network and host name namespaces of its own, so that it meets nothing else."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from harness import require, skip_without, wait_until

_PROGRAMS = ("unshare", "nsenter", "ip", "mungekey", "munged", "slurmctld", "slurmd", "sbatch", "squeue", "scancel")
# The resolver answers for IPv4 only on a machine with an address other than 127.0.0.1.
_NETWORK = "hostname localhost && ip link set lo up && ip addr add 127.0.0.2/8 dev lo && echo up && exec cat"
# Each node has a host name of its own, by which MPI tells them apart.
_AS_NODE = 'hostname "$1" && mount --bind "$2" /etc/hosts && exec slurmd -D -N "$1"'


class Slurm:
    """Jobs run in the queues `open` and `brief`, and wait for ever in `stalled`."""

    def __init__(self, folder, holder):
        self.prefix = ["nsenter", f"--target={holder}", "--net", "--uts"]
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def call(self, *command):
        done = subprocess.run([*self.prefix, *command], env=os.environ | self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def jobs(self, fields="%A", *filters):
        return self.call("squeue", "--noheader", f"--format={fields}", *filters).splitlines()


def _settings(folder, names, cpus):
    settings = {
        "ClusterName": "assay",
        "SlurmUser": "root",
        "SlurmctldHost": "localhost(127.0.0.1)",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "AuthInfo": f"socket={folder}/munge.socket",
        "StateSaveLocation": folder,
        "SlurmdSpoolDir": folder / "spool-%n",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "%n.pid",
        "MailProg": "/bin/true",
        # No cgroups, and a node with as many cpus as we say.
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "SlurmdParameters": "config_overrides",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "batch_sched_delay=0",
        "KillWait": 5,
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    for port, name in enumerate(names, 16821):
        lines.append(f"NodeName={name} NodeAddr=127.0.0.1 Port={port} CPUs={cpus} RealMemory=2048")
    for partition in ("open Default=YES", "brief MaxTime=10", "stalled State=DOWN"):
        lines.append(f"PartitionName={partition} Nodes=ALL")
    return "".join(f"{line}\n" for line in lines)


@contextlib.contextmanager
def _running(command, **popen):
    with subprocess.Popen(command, text=True, **popen) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


@contextlib.contextmanager
def real_slurm(nodes, cpus):
    """Its nodes are n1, n2 and so on."""
    names = [f"n{number + 1}" for number in range(nodes)]
    for program in _PROGRAMS:
        require(program)
    if os.geteuid() != 0:
        skip_without("root, to start Slurm")
    with contextlib.ExitStack() as stack:
        # Not pytest's folder, whose path is too long for a socket.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)
        (folder / "hosts").write_text(f"127.0.0.1 localhost {' '.join(names)}\n")
        (folder / "slurm.conf").write_text(_settings(folder, names, cpus))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = stack.enter_context(_running(["unshare", "--net", "--uts", "sh", "-c", _NETWORK], **pipes))
        if holder.stdout.readline() != "up\n":
            skip_without("the right to make a network namespace")
        slurm = Slurm(folder, holder.pid)
        log = stack.enter_context(open(folder / "daemons.log", "w"))

        def start(*command):
            stack.enter_context(_running([*slurm.prefix, *command], env=os.environ | slurm.env, stdout=log, stderr=log))

        slurm.call("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        try:
            start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
            wait_until((folder / "munge.socket").exists)
            start("slurmctld", "-D")
            for name in names:
                (folder / f"spool-{name}").mkdir()
                start("unshare", "--uts", "--mount", "sh", "-c", _AS_NODE, "sh", name, str(folder / "hosts"))
            wait_until(lambda: slurm.call("sinfo", "--noheader", "--partition=open", "--format=%t") == "idle\n", 60)
        except AssertionError as error:
            raise AssertionError(f"Slurm did not start:\n{(folder / 'daemons.log').read_text()}") from error
        try:
            yield slurm
        finally:
            slurm.call("scancel", "--user=root")
            wait_until(lambda: not slurm.jobs())
