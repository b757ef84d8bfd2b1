"""Files that can only be understood whole."""

from __future__ import annotations

from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source

Document = TypeVar("Document")
Amount = Annotated[float, Field(allow_inf_nan=False, gt=-1e19, lt=1e19)]
Position = Annotated[int, Field(ge=-1, lt=2**32)]

MOST_BYTES = 256 << 20


def whole_bytes(source: Source) -> bytes:
    with source.open() as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        cause = f"it holds more than {MOST_BYTES >> 20} MiB, the limit for this format"
        raise InputError(cause, source.path, hint="Record for a shorter time.")
    return data


def whole_json(source: Source, shape: type[Document]) -> Document:
    """`shape` is a dataclass; other keys are passed over."""
    text = whole_bytes(source).decode(source.encoding, errors="replace")
    try:
        return TypeAdapter(shape).validate_json(text)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise InputError(
            first["msg"], source.path, ".".join(map(str, first["loc"])) or None
        ) from None
