"""What strace and ltrace share: nearly all of their output's syntax."""

from __future__ import annotations

import re
from functools import lru_cache

from profmatrix.profilers.common.calls.count_table import HEADER

# Up to the call's name. It is valid both for Python and for Arrow (RE2).
LINE_START = (
    r"^ *(?:(?:\[pid +)?(?P<tid>[0-9]{1,7})(?:<[^>]*>)?\]? +)?"
    r"(?:(?P<clock>[0-9]{1,10}|[0-9][0-9]:[0-9][0-9]:[0-9][0-9])"
    r"(?:[.,](?P<fraction>[0-9]{1,9}))? +)?"
    r"(?:\(\+ *[0-9.]+\) +)?(?:\[[ 0-9a-fx?]+\] +)*"  # -r beside -t; -n and -i
    r"(?P<word>[A-Za-z_][A-Za-z0-9_.@$+>-]*\("
    r"|<\.\.\. [^(]*?(?:\(| resumed>)|--- |\+\+\+ "
    r"|(?:[A-Za-z_][^ (]*(?: [^ (]+)?::|(?:[^ (]+->)?operator)[^(]*\()"  # ltrace -C
)
_LINE = re.compile(LINE_START)
_RESULT = re.compile(r"\) += \S|<(?:unfinished|no return) \.\.\.>")

_STRACE_SIGNS = re.compile(
    r"\) += -1 E[A-Z]+ \(|\) += \?|\+\+\+ exited with|\{si_signo=|^strace: |\bexecve\(\".*, \["
    r"|[(, ](?:AT_FDCWD|NULL|(?:O|PROT|FUTEX|CLOCK|AF|SIG)_[A-Z]+)\b",
    re.MULTILINE,
)
_LTRACE_SIGNS = re.compile(
    r"= <void>|<no return \.\.\.>|\+\+\+ exited \(status|--- Called exec|= nil\b"
)
_LIBRARY_NAME = re.compile(
    r"->|@|::|^(?:SYS_|__|_Z|operator|pthread_|str[a-z]+\(|mem(?:cpy|move|set|cmp|chr)"
    r"|(?:[mc]|re)alloc|free\(|\w*printf|f?puts|f(?:open|close|read|write|flush|gets)|bzero|hton)"
)


@lru_cache(maxsize=4)
def tool_behind(head: str) -> str | None:
    """Which of the two wrote the text that starts with `head`, if either did."""
    lines = [line for line in head.splitlines()[:2000] if line.strip()]
    words = [start["word"] for line in lines if (start := _call_start(line))]
    if not words or (4 * len(words) < len(lines) and len(words) < 20):
        headers = (found for line in lines if (found := HEADER.fullmatch(line.strip())))
        header = next(headers, None)
        if header:
            return "ltrace" if "function" in header[0] else "strace"
        if not (words and re.search(r"^.{0,40}\+\+\+ (exited|killed)", head, re.MULTILINE)):
            return None
    # What a program reads and writes, and its own messages, are no evidence.
    syntax = "\n".join(
        re.sub(r'"(?:[^"\\]|\\.)*"', '""', line) for line in lines if _LINE.match(line)
    )
    for_ltrace = len(_LTRACE_SIGNS.findall(syntax)) + sum(map(_is_library_name, words))
    return "ltrace" if for_ltrace > len(_STRACE_SIGNS.findall(syntax)) else "strace"


def _call_start(line: str) -> re.Match[str] | None:
    start = _LINE.match(line[:1000])
    if start and start["word"].startswith("+++"):
        return start if re.match("exited |killed by", line[start.end() :]) else None
    return start if start and _RESULT.search(line) else None


def _is_library_name(word: str) -> bool:
    return _LIBRARY_NAME.search(word) is not None
