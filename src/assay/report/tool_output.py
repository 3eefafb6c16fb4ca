"""Faults in the output of sanitizers, googletest and `diff -u`, which no single line of it tells apart."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_SANITIZER_REPORT = re.compile(r"(?:==\d+== ?)?(?:ERROR|WARNING): (\w+Sanitizer: [^\n]*?)(?: on | \(|:|$)")
_FRAME = re.compile(r"\s+#(\d+) (?:0x[0-9a-f]+ )?(?:in )?(.*)")
_FRAME_OF_A_LIBRARY = re.compile(r"libsanitizer|compiler-rt|lib[a-z]+san\.|/libc[.-]|sysdeps/|^__|^operator ")
_SOURCE = re.compile(r"(?:^| )(?:\S*/)?([^\s/()]+:\d+)\S*(?: \(.*)?$")
_LEAK = re.compile(r"(?:Direct|Indirect) leak of ")
_END_OF_A_REPORT = re.compile(r"SUMMARY: \w+Sanitizer")
_UNDEFINED_BEHAVIOUR = re.compile(r"(?:\S*/)?([^\s/]+:\d+): (runtime error: .*)")

_GTEST_FAILURE = re.compile(r"(?:\S*/)?([^\s/]+:\d+|unknown file): Failure$")
# These name the test, which may well be called FailsOnEmptyInput.
_GTEST_PROGRESS = re.compile(
    r"\[(?:[-=]{10}| +(?:RUN|OK|PASSED|FAILED|SKIPPED) +)\]|Note: Google Test| *\d+ FAILED TEST"
)
_GTEST_VALUE = re.compile(r"\s+(?:Which is|Actual):")

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@")


class Fault(NamedTuple):
    message: str
    place: str = ""
    """In the source. Its line's number is no changing value."""


def read_faults(lines: Sequence[str]) -> tuple[list[Fault], list[str]]:
    """The faults that these tools report, and the lines that are none of theirs."""
    faults: list[Fault] = []
    rest = []
    has_gtest_failure = any(map(_GTEST_FAILURE.match, lines))
    index = 0
    while index < len(lines):
        line = lines[index]
        index += 1
        if match := _SANITIZER_REPORT.match(line):
            end = _first(lines, index, _END_OF_A_REPORT)
            faults += _sanitizer_faults(match[1], lines[index:end])
            index = end + 1
        elif _LEAK.match(line):
            # The report is so long that its title has been cut off.
            end = _first(lines, index, _END_OF_A_REPORT)
            faults += _sanitizer_faults("LeakSanitizer: detected memory leaks", lines[index - 1 : end])
            index = end + 1
        elif match := _UNDEFINED_BEHAVIOUR.match(line):
            faults.append(Fault(match[2], match[1]))
        elif match := _GTEST_FAILURE.match(line):
            end = _first(lines, index, _GTEST_PROGRESS, _GTEST_FAILURE, _SANITIZER_REPORT)
            words = [text.strip() for text in lines[index:end] if not _GTEST_VALUE.match(text)]
            faults.append(Fault(" ".join(words).strip(), match[1].removeprefix("unknown file")))
            index = end
        elif _HUNK.match(line):
            while index < len(lines) and lines[index].startswith((" ", "-", "+", "\\")):
                if lines[index].startswith(("-", "+")):
                    faults.append(Fault(f"a diff has {lines[index]}"))
                index += 1
        elif not (has_gtest_failure and _GTEST_PROGRESS.match(line)):
            rest.append(line)
    return faults, rest


def _first(lines: Sequence[str], start: int, *patterns: re.Pattern[str]) -> int:
    """The index of the first line from `start` on that one of the patterns matches, or else of the end."""
    for index in range(start, len(lines)):
        if any(pattern.match(lines[index]) for pattern in patterns):
            return index
    return len(lines)


def _sanitizer_faults(title: str, report: Sequence[str]) -> list[Fault]:
    """A bad access is where its first stack has it. A report of leaks has a stack for each."""
    places = list(_places_of_stacks(report))
    if not any(map(_LEAK.match, report)):
        places = places[:1]
    return [Fault(title, place) for place in places or [""]]


def _places_of_stacks(report: Sequence[str]) -> Iterator[str]:
    """The innermost frame of each stack that is in the program itself."""
    is_placed = False
    for frame in filter(None, map(_FRAME.match, report)):
        number, text = frame.groups()
        if number == "0":
            is_placed = False
        if is_placed or _FRAME_OF_A_LIBRARY.search(text):
            continue
        is_placed = True
        if source := _SOURCE.search(text):
            yield f"{source[1]} in {text[: source.start()]}"
        else:
            # Without debugging information there is only an offset in the program's file.
            yield re.sub(r"\(\S*/", "(", text.partition(" (BuildId")[0].strip())
