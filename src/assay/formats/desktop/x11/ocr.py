"""Reading text from pixels with tesseract."""

from __future__ import annotations

import itertools
import re
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

from assay.formats.desktop.frames import Box, Frame, enclosing
from assay.formats.desktop.x11.ui_search import Reply, UiError
from assay.process.programs import install_command

LONGEST_S = 60
_LANGUAGES = {
    "en-US": "eng",
    "de-DE": "deu",
    "fr-FR": "fra",
    "es-ES": "spa",
    "it-IT": "ita",
    "pt-BR": "por",
    "nl-NL": "nld",
    "pl-PL": "pol",
    "ru-RU": "rus",
    "ja-JP": "jpn",
    "ko-KR": "kor",
    "zh-CN": "chi_sim",
}
# Screen text is smaller than the print that tesseract was trained on.
_SCALE = 2
_WIDEST_SPACE = 1.5
"""In heights of the text."""
_WIDEST_SPACE_BETWEEN_LETTERS = 1.6
"""In widths of a character. A fixed-width font's space comes to 1.3, and the gap in Tk's menu bar to 1.8."""
# What tesseract makes of the mark before a radio button or a check box.
_MARKS = re.compile(r"[@®©~“”|\[\]_]+")
_MOST_PIXELS_TO_ENLARGE = 2_500_000


def status(env: Mapping[str, str]) -> Reply:
    if not shutil.which("tesseract", path=env.get("PATH")):
        return {"available": False, "available_languages": [], "message": _absence()}
    tags = {code: tag for tag, code in _LANGUAGES.items()}
    languages = [tags.get(code, code) for code in _installed(env)]
    return {"available": bool(languages), "default_engine": "tesseract", "available_languages": languages}


def read(frame: Frame, box: Box, language: str, env: Mapping[str, str]) -> Reply:
    """`box` lies within the frame."""
    by_prefix = {tag[:2]: code for tag, code in _LANGUAGES.items()}
    code = by_prefix.get(language.partition("-")[0].lower(), language)
    if code not in (installed := _installed(env)):
        raise UiError("invalid_parameter", f"tesseract has no data for {language!r}, only for {', '.join(installed)}")
    scale = _SCALE if box.width * box.height <= _MOST_PIXELS_TO_ENLARGE else 1
    pixels = frame.crop(box).repeat(scale, axis=0).repeat(scale, axis=1)
    image = b"P6 %d %d 255\n" % (pixels.shape[1], pixels.shape[0]) + pixels.tobytes()
    options = ["-l", code, "--psm", "11", "--dpi", str(96 * scale), "-c", "tessedit_create_tsv=1"]
    lines: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for row in _run(["stdin", "stdout", *options], env, image).split("\n")[1:]:
        cells = row.split("\t")
        if len(cells) == 12 and cells[11].strip():
            x, y, width, height = (int(cell) // scale for cell in cells[6:10])
            bounds = Box(box.x + x, box.y + y, width, height)._asdict()
            word = {"text": cells[11], "bounds": bounds, "confidence": round(float(cells[10]) / 100, 2)}
            lines.setdefault(tuple(cells[1:5]), []).append(word)
    joined = [_line(words) for line in lines.values() for words in _split_at_gaps(line)]
    return {
        "text": "\n".join(line["text"] for line in joined),
        "lines": joined,
        "words": [word for words in lines.values() for word in words],
        "engine": "tesseract",
    }


def _split_at_gaps(words: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Labels side by side, such as those of two buttons, are not one line."""
    height = max(word["bounds"]["height"] for word in words)
    width = sum(word["bounds"]["width"] for word in words) / sum(len(word["text"]) for word in words)
    runs = [[words[0]]]
    for left, right in itertools.pairwise(words):
        gap = right["bounds"]["x"] - left["bounds"]["x"] - left["bounds"]["width"]
        widest = _WIDEST_SPACE * height
        if left["text"][-1].isalpha() and right["text"][0].isalpha():
            widest = min(widest, _WIDEST_SPACE_BETWEEN_LETTERS * width)
        if gap > widest or _MARKS.fullmatch(left["text"]) or _MARKS.fullmatch(right["text"]):
            runs.append([])
        runs[-1].append(right)
    return runs


def _line(words: list[dict[str, Any]]) -> dict[str, Any]:
    bounds = enclosing([Box(**word["bounds"]) for word in words])._asdict()
    return {"text": " ".join(word["text"] for word in words), "bounds": bounds}


def _absence() -> str:
    return f"OCR needs tesseract: {install_command('tesseract-ocr')}"


def _installed(env: Mapping[str, str]) -> list[str]:
    return [code for code in _run(["--list-langs"], env).splitlines()[1:] if code != "osd"]


def _run(arguments: list[str], env: Mapping[str, str], given: bytes = b"") -> str:
    if not (program := shutil.which("tesseract", path=env.get("PATH"))):
        raise UiError("ocr_unavailable", _absence())
    # Its threads spin, which on a busy machine is many times slower than one.
    env = {**env, "OMP_THREAD_LIMIT": "1"}
    try:
        done = subprocess.run(
            [program, *arguments], input=given, env=env, capture_output=True, timeout=LONGEST_S, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UiError("ocr_failed", f"tesseract failed: {error}") from None
    if done.returncode:
        raise UiError("ocr_failed", f"tesseract failed: {done.stderr.decode(errors='replace').strip()[-300:]}")
    return done.stdout.decode(errors="replace")
