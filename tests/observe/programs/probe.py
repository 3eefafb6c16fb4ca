"""Answers each line of a file, as probe.c describes."""

import os
import sys


def read(name):
    with open(name) as file:
        return file.read().strip()


def run(name):
    # The program writes to our output itself, which spares importing subprocess.
    return os.waitpid(os.posix_spawnp(name, [name], os.environ), 0)[1]


ANSWERS = {
    "read": read,
    "exists": os.path.exists,
    "executable": lambda name: os.access(name, os.X_OK),
    "list": lambda name: ",".join(sorted(os.listdir(name))),
    "link": os.readlink,
    "run": run,
    "variable": os.environ.get,
}

print('"', end="", flush=True)
for line in read(sys.argv[1]).splitlines():
    question, name = line.split()
    try:
        answer = ANSWERS[question](name)
    except OSError:
        answer = ""
    print(answer, end=";", flush=True)
print('"')
