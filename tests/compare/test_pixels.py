"""The PNG codec and the pixel diff, against naive implementations and through `assay desktop diff`."""

import io
import random
import struct
import zlib
from decimal import ROUND_HALF_EVEN, Decimal

import numpy as np
import pytest
from PIL import Image

from assay import AssayError
from assay.compare import png
from assay.compare.pixels import MAX_REGIONS, diff

CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
ADAM7 = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))


def chunk(kind, body=b""):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png_file(width, height, raw, *, colour=2, depth=8, interlaced=False, extra=b""):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))
    stream = zlib.compress(raw)
    data = b"".join(chunk(b"IDAT", stream[start : start + 97]) for start in range(0, len(stream), 97))
    return b"\x89PNG\r\n\x1a\n" + header + extra + data + chunk(b"IEND")


def unfiltered(samples, depth):
    bits = ((samples[..., None] >> np.arange(depth)[::-1]) & 1).astype(np.uint8)
    return b"".join(b"\0" + np.packbits(row).tobytes() for row in bits if row.size)


def pillow(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def blank(width, height):
    return np.zeros((height, width, 3), np.uint8)


def with_changes(count, width=100, height=100):
    pixels = blank(width, height)
    pixels.reshape(-1, 3)[:count] = 200
    return pixels


@pytest.mark.parametrize("seed", range(120))
def test_the_diff_is_exact_against_a_naive_one(seed):
    chance, noise = random.Random(seed), np.random.default_rng(seed)
    width, height = chance.randint(1, 70), chance.randint(1, 70)
    tolerance, threshold = chance.choice([0, 1, 10, 10, 254, 255]), chance.choice([0, 0.1, 1.0, 25])
    before = noise.integers(0, 256, (height, width, chance.choice([3, 4])), np.uint8)
    after = noise.integers(0, 256, (height, width, chance.choice([3, 4])), np.uint8)
    after[..., :3] = before[..., :3]
    for _ in range(chance.choice([0, 1, 5, 60, 2000])):
        place = chance.randrange(height), chance.randrange(width), chance.randrange(3)
        step = chance.choice([tolerance, tolerance + 1, chance.randrange(256)]) * chance.choice([1, -1])
        after[place] = (int(before[place]) + step) % 256
    masks = [[chance.randint(-20, 40) for _ in range(4)] for _ in range(chance.choice([0, 0, 2]))]
    counted, changed, image = 0, set(), after[..., :3].tolist()
    for y, row in enumerate(before.tolist()):
        for x, old in enumerate(row):
            if not any(left <= x < left + w and top <= y < top + h for left, top, w, h in masks):
                counted += 1
                red, green, blue = new = image[y][x]
                if any(abs(old[channel] - new[channel]) > tolerance for channel in range(3)):
                    changed.add((x, y))
                    image[y][x] = [(red * 127 + 255 * 128) // 255, green * 127 // 255, blue * 127 // 255]
    share = Decimal(100 * len(changed)) / (counted or 1)

    found = diff(before, after, tolerance=tolerance, threshold=threshold, masks=masks)

    assert (found.changed, found.total, found.significant) == (len(changed), counted, share > Decimal(str(threshold)))
    assert found.rounded_percentage == float(share.quantize(Decimal("0.01"), ROUND_HALF_EVEN))
    assert found.diff_image(after).tolist() == image
    held = [{(x, y) for x, y in changed if 0 <= x - r.x < r.width and 0 <= y - r.y < r.height} for r in found.regions]
    assert sorted(point for points in held for point in points) == sorted(changed)
    for region, points in zip(found.regions, held, strict=True):
        xs, ys = zip(*points, strict=True)
        assert region == (min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1)


@pytest.mark.parametrize(
    ("count", "size", "stored", "significant"),
    [
        (45_000, (3840, 2160), 0.54, False),
        (1000, (1000, 100), 1.0, False),
        (1004, (1000, 100), 1.0, True),
        (25, (1000, 100), 0.02, False),
        (15, (1000, 100), 0.02, False),
    ],
)
def test_significance_is_unrounded_and_ties_go_to_even(count, size, stored, significant):
    found = diff(blank(*size), with_changes(count, *size))

    assert (found.rounded_percentage, found.significant) == (stored, significant)


def test_near_changes_are_one_region_and_very_many_are_merged():
    after = blank(900, 900)
    after[10:20, 10:15] = after[12:18, 25:30] = after[15:40, 500:510] = 255
    assert diff(blank(900, 900), after).regions == ((10, 10, 20, 10), (500, 15, 10, 25))

    after[::20, ::20] = 255
    assert 0 < len(diff(blank(900, 900), after).regions) <= MAX_REGIONS


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("colour", "depth"), [(colour, depth) for colour in DEPTHS for depth in DEPTHS[colour]])
def test_every_colour_type_is_read(colour, depth, interlaced):
    noise = np.random.default_rng(depth)
    samples = noise.integers(0, 1 << depth, (11, 13, CHANNELS[colour]))
    passes = [samples[y::down, x::across] for x, y, across, down in ADAM7] if interlaced else [samples]
    palette = noise.integers(0, 256, (1 << min(depth, 8), 3), np.uint8)
    extra = chunk(b"PLTE", palette.tobytes()) + chunk(b"tRNS", b"\0") if colour == 3 else b""
    raw = b"".join(unfiltered(part, depth) for part in passes)
    scaled = samples >> 8 if depth == 16 else samples * 255 // ((1 << depth) - 1)
    expected = palette[samples[..., 0]] if colour == 3 else scaled[..., [0, 1, 2] if colour in (2, 6) else [0, 0, 0]]

    data = png_file(13, 11, raw, colour=colour, depth=depth, interlaced=interlaced, extra=extra)

    assert png.decode(data).tolist() == expected.tolist()


@pytest.mark.parametrize("inflater", [png.fast_zlib, zlib])
@pytest.mark.parametrize("seed", range(10))
def test_any_mix_of_filters_is_read_as_pillow_reads_it(seed, inflater, monkeypatch):
    monkeypatch.setattr(png, "fast_zlib", inflater)
    noise = np.random.default_rng(seed)
    (width, height), colour = [(1, 1), (1, 50), (37, 41), (3000, 150), (900, 500)][seed % 5], [2, 6][seed % 2]
    rows = noise.integers(0, 256 if seed < 5 else 2, (height, width * CHANNELS[colour] + 1), np.uint8)
    rows[:, 0] = noise.integers(0, 5, height)
    rows[height // 2 :, 1:] = 0
    data = png_file(width, height, rows.tobytes(), colour=colour)

    pixels = png.decode(data)

    assert np.array_equal(pixels, pillow(data))
    assert np.array_equal(pillow(png.encode(pixels)), pixels)
    assert np.array_equal(png.decode(png.encode(pixels)), pixels)


def test_no_cut_or_flipped_byte_makes_other_pixels():
    data = png.encode(np.random.default_rng(1).integers(0, 256, (5, 5, 3), np.uint8))
    for index in range(len(data)):
        for damaged in (data[:index], data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]):
            with pytest.raises(AssayError):
                png.decode(damaged)


@pytest.mark.parametrize(("count", "exit_code"), [(0, 0), (100, 0), (101, 1)])
def test_the_command_exits_by_significance(project, count, exit_code):
    project.write("a.png", png.encode(blank(100, 100)))
    project.write("b.png", png.encode(with_changes(count)))

    run = project.assay("desktop", "diff", "a.png", "b.png", "--diff-image", "d.png")

    assert run.exit_code == exit_code
    assert run.json == {
        "beforeImage": "a.png",
        "afterImage": "b.png",
        **({"diffImage": "d.png"} if count else {}),
        "changedPixels": count,
        "totalPixels": 10_000,
        "changePercentage": count / 100,
        "threshold": 1.0,
        "isSignificantChange": bool(exit_code),
        "pixelTolerance": 10,
        "changedRegions": [{"x": 0, "y": 0, "width": 100, "height": count - 99}] if count else [],
        "dimensionsMismatch": False,
        "computationTimeMs": run.json["computationTimeMs"],
    }
    assert (project / "d.png").exists() == bool(count)


def test_flaws_that_spare_the_pixels_are_passed_over_in_silence(project):
    project.write("a.png", png_file(1, 1, b"\0abc", interlaced=True))
    project.write("b.png", png_file(1, 1, b"\0abc", extra=chunk(b"iCCP", b"junk") + chunk(b"tRNS", b"\0a\0b\0c")))

    run = project.assay("desktop", "diff", "a.png", "b.png")

    assert (run.exit_code, run.json["changedPixels"], run.stderr) == (0, 0, "")


def test_the_command_takes_a_tolerance_and_a_threshold(project):
    project.write("a.png", png.encode(blank(100, 100)))
    project.write("b.png", png.encode(with_changes(1)))

    def exit_code(*options):
        return project.assay("desktop", "diff", "a.png", "b.png", *options).exit_code

    assert exit_code("--threshold", "0") == 1
    assert exit_code("--threshold", "0", "--tolerance", "200") == 0
    assert exit_code("--threshold", "nan") == 2
    assert exit_code("--diff-image", "a.png") == 2


UNUSABLE = {
    "differ in size: 4x4 and 4x5": png.encode(blank(4, 5)),
    "not a PNG": b"\xff\xd8\xff\xe0",
    "empty": b"",
    "cut short": png.encode(blank(4, 4))[:-20],
    "its pixels cannot be decoded": png_file(4, 4, bytes(13)),
    "damaged: its pixels": png_file(4, 4, bytes(52), extra=chunk(b"ABCD", b"")),
    "damaged": png_file(4, 4, b"\x09" * 52),
    "the limit is 100,000,000 pixels": png_file(60_000, 60_000, b""),
    "b.png": None,
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_unusable_input_exits_2_and_never_reads_as_unchanged(project, cause):
    project.write("a.png", png.encode(blank(4, 4)))
    if UNUSABLE[cause] is not None:
        project.write("b.png", UNUSABLE[cause])

    run = project.assay("desktop", "diff", "a.png", "b.png")

    assert run.exit_code == 2
    assert cause in run.json["error"]
    assert cause in run.stderr
    assert run.json["dimensionsMismatch"] == ("size" in cause)
    assert (run.json["changedPixels"], run.json["totalPixels"], run.json["isSignificantChange"]) == (0, 0, False)
