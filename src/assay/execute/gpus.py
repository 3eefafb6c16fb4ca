"""Finding a machine's GPUs, and showing a case only its own.

AMD's variables filter in two steps: ROCR_VISIBLE_DEVICES picks devices, and HIP_VISIBLE_DEVICES, or without that
CUDA_VISIBLE_DEVICES, picks by position among those that are left.
"""

import itertools
import os
import re
import subprocess
from collections.abc import Sequence

_CUDA = "CUDA_VISIBLE_DEVICES"
_HIP = "HIP_VISIBLE_DEVICES"
_ROCR = "ROCR_VISIBLE_DEVICES"
_ANSWER_S = 30


def find_gpus(backend: str) -> list[str]:
    """Their ids. It may take a second."""
    if backend == "none":
        return []
    visible = visible_gpus()
    if visible is not None:
        return visible
    found = [] if backend == "amd" else _nvidia_gpus()
    if found or backend == "nvidia":
        return found
    return _amd_gpus()


def visible_gpus() -> list[str] | None:
    """The ids that the environment leaves visible. None if it hides none."""
    devices = _listed(_ROCR)
    if devices is None:
        return _listed(_CUDA, _HIP)
    positions = _listed(_HIP, _CUDA)
    # Slurm gives several of the variables the same ids, whoever made the devices.
    if positions is None or positions == devices:
        return devices
    if not all(position.isdecimal() for position in positions):
        return positions
    valid = itertools.takewhile(lambda position: position < len(devices), map(int, positions))
    return [devices[position] for position in valid]


def _listed(*names: str) -> list[str] | None:
    """The ids in the first of these variables that is set."""
    for name in names:
        if name in os.environ:
            # As in CUDA, an invalid id hides the devices after it too.
            ids = map(str.strip, os.environ[name].split(","))
            return list(dict.fromkeys(itertools.takewhile(lambda word: word not in ("", "-1", "NoDevFiles"), ids)))
    return None


def _nvidia_gpus() -> list[str]:
    """A GPU that is split into MIG instances cannot be used itself. Its instances are named by their UUIDs."""
    ids = []
    for index, below in re.findall(r"^GPU (\d+):.*((?:\n[ \t]+.*)*)", _output("nvidia-smi", "--list-gpus"), re.M):
        ids += re.findall(r"\(UUID: (MIG-[^)\s]+)\)", below) or [index]
    return ids


def _amd_gpus() -> list[str]:
    ids = re.findall(r"^GPU: (\d+)", _output("amd-smi", "list"), re.M)
    ids = ids or re.findall(r"^GPU\[(\d+)\]", _output("rocm-smi", "--showid"), re.M)
    return list(dict.fromkeys(ids))


def _output(*command: str) -> str:
    try:
        answer = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=_ANSWER_S, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return answer.stdout.decode(errors="replace")


def select_gpus(env: dict[str, str], ids: Sequence[str], backend: str) -> None:
    """Let the programs that get `env` see only these."""
    if not ids:
        return
    env[_CUDA] = ",".join(ids)
    if backend == "amd" or _HIP in env or _ROCR in env:
        env[_ROCR] = ",".join(ids)
        env[_HIP] = ",".join(map(str, range(len(ids))))
