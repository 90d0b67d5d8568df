"""doc_links.py PAGE... checks that each relative link names a file, and each anchor a heading."""

import re
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`[^`]*`")
HEADING = re.compile(r"^#+ +(.*)", re.MULTILINE)
# The target of [text](target "title"), or of a line `[label]: target`.
LINK = re.compile(r"(?:\]\(|^\[[^\]\n]+\]: +)([^)\s]+)", re.MULTILINE)


def blank_out(pattern, text):
    """Keeps the line breaks, so that line numbers stay right."""
    return pattern.sub(lambda match: re.sub(r".", " ", match[0]), text)


def prose_of(page):
    return blank_out(CODE_BLOCK, page.read_text("utf-8"))


def anchors_of(page):
    """As GitHub makes them: a heading that is repeated gets -1, -2 and so on."""
    headings = (re.sub(r"\]\([^)]*\)", "", heading) for heading in HEADING.findall(prose_of(page)))
    counts = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{name}-{i}" if i else name for name, count in counts.items() for i in range(count)}


def fault_of(page, link):
    url = urlsplit(link)
    if url.scheme:
        return None
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return "no such file"
    if url.fragment and target.suffix == ".md" and unquote(url.fragment) not in anchors_of(target):
        return "no such heading"
    return None


def broken_links(page):
    text = blank_out(CODE_SPAN, prose_of(page))
    for link in LINK.finditer(text):
        if fault := fault_of(page, link[1]):
            line = text.count("\n", 0, link.start()) + 1
            yield f"{page}:{line}: {link[1]}: {fault}"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if faults := [fault for page in sys.argv[1:] for fault in broken_links(Path(page))]:
        sys.exit("\n".join(faults))
