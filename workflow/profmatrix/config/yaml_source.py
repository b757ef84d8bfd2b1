"""Reads YAML with every scalar as typed and every key's line known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source

Where = Sequence[str | int]
MOST_BYTES = 2 << 20
_MOST_NODES = 1_000_000  # aliases multiply
_DEEPEST = 20
# Under these keys, `null` and `~` are what the user wants on the command line.
_VERBATIM_KEYS = {"params", "cases", "env", "exclude", "command", "args", "launcher"}


@dataclass
class YamlSource:
    path: Path
    text: str
    content: Any = None
    lines: dict[tuple[str | int, ...], int] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> YamlSource:
        if not path.is_file():
            raise InputError("no such config file", path, hint="`profmatrix init` writes one.")
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"a config may have at most {MOST_BYTES >> 20} MiB", path)
        raw = path.read_bytes()
        try:
            source = cls(path, raw.decode(Source(path).encoding))
        except UnicodeDecodeError as error:
            line = raw.count(b"\n", 0, error.start) + 1
            raise InputError(
                "this is not UTF-8 text", path, line, hint="Save it as UTF-8."
            ) from None
        source._parse()
        return source

    def line_of(self, where: Where) -> int:
        """Of the key at `where`, or else of the nearest one above it."""
        prefixes = (tuple(where[:length]) for length in range(len(where), 0, -1))
        return next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), 1)

    def error(self, where: Where | int, cause: str, hint: str | None = None) -> InputError:
        line = where if isinstance(where, int) else self.line_of(where)
        excerpt = "".join(self.text.split("\n")[line - 1 : line])
        return InputError(cause, self.path, line, hint=hint, excerpt=excerpt)

    def _parse(self) -> None:
        try:
            root = YAML(typ="base", pure=True).compose(self.text)
        except MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except YAMLError as error:
            line = self.text.count("\n", 0, getattr(error, "position", 0)) + 1
            raise self.error(line, f"not valid YAML: {str(error).splitlines()[0]}") from None
        except RecursionError:
            raise self.error(1, "the YAML is nested too deeply") from None
        if root is None:
            raise self.error(1, "the config is empty", "`profmatrix init` writes one that runs.")
        if not isinstance(root, MappingNode):
            raise self.error(1, "a config is a map with the keys builds and programs")
        self.content = self._plain(root, ())

    def _syntax_error(self, error: MarkedYAMLError) -> InputError:
        mark = error.problem_mark or error.context_mark
        line = min(mark.line + 1, self.text.rstrip().count("\n") + 1) if mark else 1
        text = self.text.split("\n")[line - 1]
        hint = None
        if "\t" in text:
            hint = "Indent with spaces, not tabs."
        elif "\xa0" in self.text:
            hint = "The file has no-break spaces, as text from a web page can; use plain ones."
        elif text.startswith("```"):
            hint = "Remove the Markdown fence around the config."
        elif "{" in text or ": " in text.partition(": ")[2]:
            hint = "Put quotes around a value that starts with { or holds a colon."
        return self.error(line, f"not valid YAML: {error.problem}", hint)

    def _plain(self, node: Node, where: tuple[str | int, ...]) -> Any:
        if len(self.lines) > _MOST_NODES or len(where) > _DEEPEST:
            raise self.error(where, "the YAML's aliases make it too large, or it holds itself")
        if isinstance(node, ScalarNode):
            if "\0" in node.value:
                raise self.error(where, "a value cannot hold a NUL character")
            verbatim = _VERBATIM_KEYS.intersection(map(str, where[:-1]))
            nulls = ("",) if verbatim else ("", "~", "null", "Null", "NULL")
            return None if not node.style and node.value in nulls else node.value
        if isinstance(node, MappingNode):
            return self._plain_map(node, where)
        for index, item in enumerate(node.value):
            self.lines[(*where, index)] = item.start_mark.line + 1
        return [self._plain(item, (*where, index)) for index, item in enumerate(node.value)]

    def _plain_map(self, node: MappingNode, where: tuple[str | int, ...]) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                hint = "Write {{ and }} only inside quotes."
                raise self.error(line, "a key must be plain text", hint)
            if key.value in own:
                first = self.lines[(*where, key.value)]
                raise self.error(line, f"duplicate key {key.value!r}; it is on line {first} too")
            self.lines[(*where, key.value)] = line
            plain = self._plain(value, (*where, key.value))
            if key.value != "<<":
                own[key.value] = plain
                continue
            for part in plain if isinstance(plain, list) else [plain]:
                if not isinstance(part, dict):
                    raise self.error(line, "only maps can be merged with <<")
                merged = {**part, **merged}
        return {**merged, **own}
