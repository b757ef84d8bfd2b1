"""What tools write into the frames of a folded stack."""

from __future__ import annotations

import re
from functools import lru_cache

from profmatrix.profilers.common.frames import Frame, frame_of_symbol
from profmatrix.profilers.common.symbols import UNKNOWN

# Roots that name a process or a thread: Austin's, py-spy's and async-profiler's.
THREAD = re.compile(
    r'P\d+;T[\d:a-f]+|process \d+:".*?"(?=;|$)|thread \((0x)?[0-9A-F]+\)(: [^;]*)?'
    r"|\[[^;]*tid=\d+\]"
)
_KIND = re.compile(r"_\[([kjiw01])\]$")  # kernel, compiled, inlined, waker, and the JVM's tiers
_LINE = r"(?P<line>\d{1,9})"
_WITH_FILE = (
    # py-spy, with and without lines; rbspy; Austin
    re.compile(rf"(?P<name>[^(]+) \((?P<file>.+):{_LINE}\)"),
    re.compile(r"(?P<name>[^(]+) \((?P<file><frozen [\w.]+>|<string>|.+\.(pyx?|so[.\d]*))\)"),
    re.compile(rf"(?P<name>[^/]+) - (?P<file>[^:]+\.rb):{_LINE}"),
    re.compile(rf"(?P<file>.+\.pyx?|<[^<>]+>|/[^:]+):(?P<name>[^:]+):{_LINE}"),
)
_LONGEST_PARSED = 2000


@lru_cache(1 << 14)  # the files of many ranks hold the same frames
def parse_frame(text: str) -> Frame:
    text, module = text.strip(), None
    if kind := _KIND.search(text):
        text, module = text[: kind.start()], "[kernel.kallsyms]" if kind[1] == "k" else None
    for pattern in _WITH_FILE if len(text) < _LONGEST_PARSED else ():
        if found := pattern.fullmatch(text):
            return Frame(found["name"], found["file"], int(found.groupdict().get("line", 0)))
    return frame_of_symbol(text or UNKNOWN, module)
