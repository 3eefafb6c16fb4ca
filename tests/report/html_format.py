"""A format whose cases have what the HTML report must show: evidence, a retry, and markup in every field."""

import struct
import zlib

import assay

MARKUP = "</script><img src=x onerror=window.ran=1><!--<script>"
RED, BLUE = (200, 40, 40), (40, 80, 200)


def png(colour, width=320, height=120):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress((b"\0" + bytes(colour) * width) * height))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


class Shown(assay.Source):
    format = "shown"
    file_patterns = ("*.shown",)

    def collect(self, context):
        context.warn(assay.Problem(f"a warning with {MARKUP}", "ui.shown", 1))
        for name in ("screen", "shaky", MARKUP):
            yield assay.UnresolvedSpec(name=f"{self.name}/{name}")


class Show(assay.ExecutionPolicy):
    def execute(self, case):
        if case.spec.name == "ui/shaky":
            case.stderr = f"this is attempt {case.attempt}"
            return int(case.attempt == 1)
        if case.spec.name == "ui/screen":
            case.evidence.add_pair("Window", png(RED), png(BLUE))
            case.evidence.add_image("Baseline", png(RED))
            case.evidence.add_json("Request", {"id": 9007199254740993})
            case.evidence.add_text("Steps", "click Save")
            case.add_measurement("changed pixels", 38400)
            case.add_measurement("ratio", float("nan"))
            case.warn("the font is missing")
            return assay.Verdict(assay.Status.DIFF, "the window changed colour")
        case.stdout = f"{MARKUP}\n\x1b[31mred\x1b[0m \0 \u202e"
        case.stderr = MARKUP
        case.differences = [assay.Difference(MARKUP, f'"{MARKUP}"', None, MARKUP)]
        case.evidence.add_text(MARKUP, MARKUP)
        case.evidence.add_json(MARKUP, {MARKUP: MARKUP})
        case.evidence.add_image(MARKUP, png(RED))
        case.add_measurement(MARKUP, MARKUP)
        case.warn(MARKUP)
        return assay.Verdict(assay.Status.FAIL, MARKUP)


@assay.hookimpl
def assay_collectstart(collector):
    collector.add_format(Shown)


@assay.hookimpl
def assay_runtest_execution_policy(case):
    return Show() if case.spec.format == "shown" else None
