"""What the packages are given to read."""

import random
import string
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont  # type: ignore[import-not-found]

ROOT = Path(__file__).resolve().parents[2]
WORDS = ["Invoice", "total", "Lima", "parcel", "north", "Monday", "quantity", "Oslo", "weight"]
# Width, height, the text's size, and the page's rotation in degrees.
PAGES = [(640, 200, 28, 0), (1000, 700, 36, 0), (500, 900, 24, 3), (800, 300, 40, 180)]


def for_magika(_: Path) -> list[Path]:
    """Some of this project's files of each kind."""
    by_suffix: dict[str, list[Path]] = {}
    for folder in ("cmake", "docs", "examples", "include", "lib", "test", "tools"):
        for file in sorted((ROOT / folder).rglob("*")):
            if file.is_file():
                by_suffix.setdefault(file.suffix, []).append(file)
    return [file for files in by_suffix.values() for file in files[:10]]


def for_rapidocr(folder: Path) -> list[Path]:
    """Pages of seeded words and numbers."""
    draws, files = random.Random(0), []
    for width, height, size, degrees in PAGES:
        page = Image.new("RGB", (width, height), "white")
        for top in range(size, height - 2 * size, 3 * size):
            words = draws.sample(WORDS, draws.randint(1, 3))
            line = " ".join([*words, "".join(draws.choices(string.digits, k=4))])
            ImageDraw.Draw(page).text((size, top), line, "black", ImageFont.load_default(size))
        files.append(folder / f"{width}x{height}.png")
        page.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white").save(files[-1])
    return files
