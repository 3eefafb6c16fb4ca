"""The diff of two 5760x1440 PNG files, beside odiff."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from assay.compare.pixels import diff_files
from bench.measuring import ASSAY, goal, program
from tests.peers import npm_peer

SIZE = (5760, 1440)
ROUNDS = 15
WORDS = ["file", "edit", "view", "window", "monitor", "pointer", "Scenario", "passed", "42", "1,402", "the", "of"]


def desktop(*, moved: int) -> Image.Image:
    """Nine windows of text. One of them lies `moved` pixels to the right."""
    image = Image.new("RGB", SIZE, (46, 74, 98))
    draw, font, chance = ImageDraw.Draw(image), ImageFont.load_default(15), np.random.default_rng(7)
    for index in range(9):
        left, top = 40 + index * 600 + (moved if index == 4 else 0), 40 + index % 3 * 260
        draw.rectangle((left, top, left + 800, top + 760), "white", "grey")
        for row in range(28):
            draw.line((left, top + row, left + 800, top + row), (60 + row * 2, 110 + row * 2, 190))
        for line in range(30):
            draw.text((left + 10, top + 40 + line * 23), " ".join(chance.choice(WORDS, 12)), "black", font)
    return image


def odiff() -> Path:
    """Its native program, so that Node's start is not held against it."""
    program("npm")
    (native,) = npm_peer("odiff").parent.glob("@odiff/*/odiff")
    return native


def run(scratch: Path) -> list[bool]:
    images = desktop(moved=0), desktop(moved=90)
    files = [str(scratch / "before.png"), str(scratch / "after.png")]
    for image, file in zip(images, files, strict=True):
        image.save(file)
    changed = int((abs(np.asarray(images[0], int) - np.asarray(images[1], int)) > 10).any(axis=2).sum())
    peer = odiff()

    def command() -> bool:
        done = subprocess.run([ASSAY, "desktop", "diff", *files], capture_output=True)
        return bool(done.stdout) and json.loads(done.stdout)["changedPixels"] == changed

    # Each says whether it did the whole job. odiff exits with 22 when pixels differ.
    jobs = {
        "assay, files to JSON": lambda: json.loads(json.dumps(diff_files(*files)))["changedPixels"] == changed,
        "assay, whole command": command,
        "odiff": lambda: subprocess.run([peer, *files], capture_output=True).returncode == 22,
    }
    print("\nThe diff of two 5760x1440 PNG files", flush=True)
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            start = time.perf_counter()
            if not job():
                sys.exit(f"{name} did not find the difference")
            times[name].append(time.perf_counter() - start)
    for name, taken in times.items():
        print(f"  {name:<28} {statistics.median(taken):8.3f} s   ({min(taken):.3f} to {max(taken):.3f}, n={ROUNDS})")
    ratio = statistics.median(times["assay, files to JSON"]) / statistics.median(times["odiff"])
    return [goal("assay, files to JSON / odiff", ratio, at_most=1)]
