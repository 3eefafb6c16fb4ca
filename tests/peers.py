"""Others' programs, each installed apart under `.tools/`, for use as oracles and in benchmarks."""

import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

TOOLS = Path(__file__).parent.parent / ".tools"
VERSIONS = {
    "SecantusDB": "0.7.0b3",
    "cmake": "3.31.6",
    "lit": "23.1.8",
    "canary-wm": "26.10.15",
    "mcp-server-time": "2026.10.19",
    "pipx": "1.21.8",
    "pre-commit": "4.7.0",
    "prysk": "0.20.0",
    "uv": "0.14.0",
}
NPM_VERSIONS = {
    "mcp-aegis": {"mcp-aegis": "1.0.18"},
    "odiff": {"odiff-bin": "4.5.0"},
    "mcp-servers": {
        "@modelcontextprotocol/server-everything": "2026.8.31",
        "@modelcontextprotocol/server-filesystem": "2026.8.31",
        "@modelcontextprotocol/server-memory": "2026.8.31",
        # It decides which revisions the three speak.
        "@modelcontextprotocol/sdk": "1.32.3",
    },
}


def peer(package):
    """The `bin` folder of a virtual environment that holds the package."""
    home = TOOLS / f"{package}-{VERSIONS[package]}"
    create = [sys.executable, "-m", "venv", home]
    install = [home / "bin/python", "-m", "pip", "install", "--quiet", f"{package}=={VERSIONS[package]}"]
    return _installed(home, create, install) / "bin"


def npm_peer(name):
    """The folder with the programs of a set of npm packages."""
    versions = NPM_VERSIONS[name]
    home = TOOLS.resolve() / "-".join([name, *dict.fromkeys(versions.values())])
    options = ["--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts", "--loglevel=error"]
    install = ["npm", "install", *options, "--prefix", home, *map("@".join, versions.items())]
    return _installed(home, install) / "node_modules/.bin"


def _installed(home, *commands):
    TOOLS.mkdir(exist_ok=True)
    with open(f"{home}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "installed").exists():
            shutil.rmtree(home, ignore_errors=True)
            for command in commands:
                subprocess.run(command, check=True)
            (home / "installed").touch()
    return home
