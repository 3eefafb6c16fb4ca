"""Small cram files, beside prysk."""

import shutil
from pathlib import Path

from bench.measuring import ASSAY, Command, goal, measure
from tests.peers import peer

_FILES = 1000
_SESSION = """\
File {number} writes some lines, and reads them back.

  $ printf 'pear\\napple {number}\\n' > fruit
  $ sort fruit
  apple {number}
  pear
  $ wc -l fruit
  \\s*2 fruit (re)
  $ grep plum fruit
  [1]
"""


def run(scratch: Path, rounds: int = 5) -> list[bool]:
    prysk = str(peer("prysk") / "prysk")
    for number in range(_FILES):
        (scratch / f"test{number}.t").write_text(_SESSION.format(number=number))

    def wipe() -> None:
        shutil.rmtree(scratch / ".assay", ignore_errors=True)

    times = measure(
        f"{_FILES:,} cram files of four commands each, 2 workers",
        {
            "assay": Command([ASSAY, "run", "-j", "2"], scratch, f"{_FILES} passed", before=wipe),
            "prysk": Command([prysk, "."], scratch, f"Ran {_FILES} tests, 0 skipped, 0 failed"),
        },
        rounds=rounds,
    )
    return [goal("assay / prysk", times["assay"].over(times["prysk"]), at_most=0.5)]
