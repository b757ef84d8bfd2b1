"""The culprit's lines, and the changes between two builds that touch it or its path."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache

from profmatrix.analysis.compare.locating import FileLines, Spot
from profmatrix.analysis.compare.ownership import is_others_source
from profmatrix.analysis.compare.profiles import Profile
from profmatrix.store.database import Database
from profmatrix.store.sources import Tree, source_lines, source_tree

_CONTEXT = 2
_MOST_DIFF_LINES = 60
_MOST_CHANGED_LINES = 20
_LONGEST_LINE = 200
_BUILT_HERE = re.compile(r"/builds/(from-)?[0-9a-f]{16}/")
_BRACKETS = re.compile(r"(?<=[\w>])<[^<>]*>|\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]")
_NO_HEADING = re.compile(r"\s*($|#|//|/\*|\*)|\w+:\s*$")  # blank, a comment, a directive, a label
_ANONYMOUS = re.compile(r"<\w+>|operator|func\d+")


@dataclass
class Frame:
    name: str
    module: str  # the source file, for interpreted code
    executed: tuple[FileLines, FileLines]  # on the cheaper and the costlier side


@dataclass
class _Hunk:
    lines: list[str]  # as in a unified diff
    changed: tuple[list[range], list[range]]  # line numbers, in the baseline and the candidate
    headings: str  # the lines that open the blocks in which it lies


class Sources:
    def __init__(self, database: Database) -> None:
        self._folder = database.folder
        self._digests: dict[tuple[str | None, str], str] = {}
        for build in database.rows("FROM builds WHERE sources IS NOT NULL"):
            self._digests[build["record_id"], build["build"]] = build["sources"]
            if build["is_current"]:
                self._digests[None, build["build"]] = build["sources"]
        self._tree = cache(lambda digest: source_tree(self._folder, digest))
        self._hunks = cache(self._hunks_between)

    def excerpts(
        self, profile: Profile, spot: Spot | None, frames: Sequence[Frame]
    ) -> tuple[str | None, str | None]:
        """The listing and the diff. `frames` begin with the culprit, and go outwards."""
        trees, order = self._trees(profile)
        listing = self._listing(trees[::order][1], spot.file, spot.lines) if spot else None
        chosen = {id(h): (name, h) for f in frames for name, h in self._touching(profile, f)}
        return listing, _unified(list(chosen.values())) if chosen else None

    def changed_lines(self, profile: Profile, file: str, frame: Frame) -> list[int]:
        """The lines of the function that only the costlier build has, if they are few."""
        trees, order = self._trees(profile)
        wanted = _name_in(trees[::order][1], file)
        hunks = [hunk for name, hunk in self._touching(profile, frame) if name == wanted]
        lines = [line for hunk in hunks for span in hunk.changed[::order][1] for line in span]
        return lines if len(lines) <= _MOST_CHANGED_LINES else []

    def _trees(self, profile: Profile) -> tuple[list[Tree], int]:
        """The baseline's and the candidate's, and the step that puts the cheaper one first."""
        label = profile.pair.label
        trees = [
            self._tree(self._digests.get((label["record_id"], label[f"{side}_build"])))
            for side in ("baseline", "candidate")
        ]
        return trees, 1 if profile.change > 0 else -1

    def _listing(self, tree: Tree, file: str, lines: list[int]) -> str | None:
        name = _name_in(tree, file)
        text = source_lines(self._folder, tree[name]) if name else None
        if not text or lines[-1] > len(text):
            return None
        near = {n for line in lines for n in range(line - 1, line + 2) if 0 < n <= len(text)}
        shown, width = [str(name)], len(str(max(near)))
        for number in sorted(near):
            if number - 1 not in near and len(shown) > 1:
                shown.append(f"  {'':{width}} ...")
            mark = ">" if number in lines else " "
            shown.append(_clipped(f"{mark} {number:{width}} | {text[number - 1].expandtabs(4)}"))
        return "\n".join(shown)

    def _touching(self, profile: Profile, frame: Frame) -> Iterator[tuple[str, _Hunk]]:
        """Hunks that change a line which the function ran, or lie in a block that has its name."""
        trees, order = self._trees(profile)
        if not all(trees):
            return
        old, new = trees
        ran = [_in_tree(tree, f) for tree, f in zip(trees, frame.executed[::order], strict=True)]
        files = {*ran[0], *ran[1], *filter(None, (_name_in(t, frame.module) for t in trees))}
        changed = sorted(name for name in files or {*old, *new} if old.get(name) != new.get(name))
        word = _word(frame.name)
        if not files and (word is None or (word == "main" and len(changed) > 1)):
            return
        for name in changed:
            for hunk in self._hunks(old.get(name), new.get(name)):
                if _ran_in(hunk, [side.get(name, {}) for side in ran]) or _lies_in(hunk, word):
                    yield name, hunk

    def _hunks_between(self, *digests: str | None) -> list[_Hunk]:
        old, new = (source_lines(self._folder, digest) if digest else [] for digest in digests)
        return [] if old is None or new is None else list(_hunks(old, new))


def _name_in(tree: Tree, file: str) -> str | None:
    """The tree's name for a file of a profile: the only one whose end is likest."""
    if (
        not file
        or is_others_source(file)
        or (file.startswith("/") and not _BUILT_HERE.search(file))
    ):
        return None
    parts = posixpath.normpath(file).split("/")
    for start in range(len(parts)):
        end = "/".join(parts[start:])
        if end in tree:
            return end
        # Installing a package drops folders, as from src/pkg/a.py to pkg/a.py.
        longer = [name for name in tree if name.endswith(f"/{end}")]
        if longer and (start < len(parts) - 1 or start == 0):
            return longer[0] if len(longer) == 1 else None
        if start == len(parts) - 2 and "site-packages" in parts[:-2]:
            break  # another package's file of the same name
    return None


def _in_tree(tree: Tree, files: FileLines) -> FileLines:
    return {name: lines for file, lines in files.items() if (name := _name_in(tree, file))}


def _word(function: str) -> str | None:
    """The name by which the source defines it; for a closure, that of the function around it."""
    function, removed = function.replace("(*", "").partition(" (")[0], 1
    while removed:
        function, removed = _BRACKETS.subn("", function)
    words = re.findall(r"<\w+>|\w+", re.sub(r"operator\W.*| const$| \S+:\d+.*", "", function))
    return next((word for word in reversed(words) if not _ANONYMOUS.fullmatch(word)), None)


def _ran_in(hunk: _Hunk, executed: Sequence[Mapping[int, float]]) -> bool:
    sides = zip(hunk.changed, executed, strict=True)
    return any(line in lines for spans, lines in sides for span in spans for line in span)


def _lies_in(hunk: _Hunk, word: str | None) -> bool:
    return word is not None and re.search(rf"\b{re.escape(word)}\s*[(<]", hunk.headings) is not None


def _hunks(old: list[str], new: list[str]) -> Iterator[_Hunk]:
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        (_, start, _, new_start, _), (_, _, end, _, new_end) = group[0], group[-1]
        spans = [
            f"{first + (last > first)},{last - first}"
            for first, last in ((start, end), (new_start, new_end))
        ]
        hunk = _Hunk([f"@@ -{spans[0]} +{spans[1]} @@"], ([], []), "")
        for kind, *bounds in group:
            if kind == "equal":
                hunk.lines += [f" {line}" for line in old[bounds[0] : bounds[1]]]
                continue
            for side, (sign, text) in enumerate((("-", old), ("+", new))):
                first, last = bounds[2 * side : 2 * side + 2]
                hunk.lines += [sign + line for line in text[first:last]]
                hunk.changed[side].append(range(first + 1, last + 1))
                hunk.headings += _headings(text, first, last)
        yield hunk


def _headings(text: list[str], first: int, last: int) -> str:
    """The lines that open a block around any of those from `first` to `last`, by indentation."""
    found, depth, is_continued = [], 0, False
    for number in range(last - 1, -1, -1):
        line = text[number].expandtabs(4)
        if _NO_HEADING.match(line):
            continue
        indent = len(line) - len(line.lstrip())
        if indent < depth or (indent == depth and is_continued):
            found.append(line)
            # A brace on a line of its own, or the end of a long signature, has the name above it.
            depth, is_continued = indent, line.lstrip().startswith(("{", ")", "where"))
        if number >= first and indent > depth:
            depth, is_continued = indent, False
        elif number < first and depth == 0 and not is_continued:
            break
    return "".join(f"{line}\n" for line in found)


def _unified(hunks: Sequence[tuple[str, _Hunk]]) -> str:
    """Those nearest to the culprit come first, and so are the last to be cut."""
    lines, file = [], None
    for name, hunk in hunks:
        lines += [f"--- a/{name}", f"+++ b/{name}"] * (name != file) + hunk.lines
        file = name
    if len(lines) > _MOST_DIFF_LINES:
        lines[_MOST_DIFF_LINES:] = [f"... {len(lines) - _MOST_DIFF_LINES:,} more lines"]
    return "\n".join(map(_clipped, lines))


def _clipped(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."
