"""The manual stays short, and whatever points into it leads somewhere."""

import os
import re
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
MANUAL = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]
MAX_WORDS = 20_000


def source_files():
    for folder, folders, names in os.walk(REPOSITORY):
        folders[:] = [name for name in folders if name not in (".git", ".mypy_cache", "__pycache__", "build")]
        yield from (Path(folder, name) for name in names)


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(file):
    """Each is a path and an anchor, which may be empty."""
    text = file.read_text(errors="replace")
    if file.suffix == ".md":
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(file)):
            yield file.parent / path if path else file, anchor
    # Comments, alerts and messages name a page from the repository's root, or where the packages install it.
    text = text.replace("/usr/share/doc/hubtether/", "docs/")
    for path, anchor in re.findall(r"(?<![\w/])((?:docs|agent|tests)/[\w/-]+\.md)(?:#([\w-]+))?", text):
        yield REPOSITORY / path, anchor


class Manual(unittest.TestCase):
    def test_every_link_and_anchor_resolves(self):
        found = [(file, *link) for file in source_files() for link in links(file)]
        broken = [
            f"{file.relative_to(REPOSITORY)}: {os.path.relpath(target, REPOSITORY)}#{anchor}"
            for file, target, anchor in found
            if not target.exists() or (anchor and anchor not in anchors(target))
        ]
        self.assertEqual(broken, [])
        self.assertLessEqual({".md", ".yaml", ".h", ".py"}, {file.suffix for file, _, _ in found})

    def test_the_readme_lists_every_page(self):
        readme, *pages = MANUAL
        self.assertEqual(set(pages) - {target for target, _ in links(readme)}, set())

    def test_it_is_short(self):
        self.assertLess(sum(len(page.read_text().split()) for page in MANUAL), MAX_WORDS)
