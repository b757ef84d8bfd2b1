"""OpenCL kernels and transfers, recorded by our own layer of the ICD loader (layer.c)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from profmatrix import native
from profmatrix.errors import InputError
from profmatrix.profilers.common.base import (
    Command,
    Launch,
    Options,
    Outcome,
    Profiler,
    Tool,
    Unavailable,
    leave_note,
)
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.opencl import layout, loader
from profmatrix.store.batches import Batch

LAYER_VERSION = "1"  # part of a run's key: raise it when the layer records differently


def layer_library() -> Path:
    # The driver may call back after the loader has closed the layer, so it is never unloaded.
    flags = ["-shared", "-fPIC", "-pthread", "-Wl,-z,nodelete"]
    return native.compiled(Path(__file__).with_name("layer.c"), "libprofmatrix-opencl.so", flags)


class OpenCL(Profiler):
    title = "OpenCL kernels and transfers"
    primary_metric = "kernel_ns"
    executable = "libOpenCL.so.1"
    install_hint = "install your device's driver, or apt install pocl-opencl-icd for the CPU"
    accepts = frozenset()
    uses_gpu = True
    in_rounds = True
    lone_rounds = 5

    def recognises(self, source: Source) -> bool:
        return source.head.startswith(layout.MARK)

    def read(self, sources: Sequence[Source]) -> Iterator[Batch]:
        from profmatrix.profilers.opencl.reading import read_traces

        return read_traces(sources)

    def locate(self) -> Tool:
        if not loader.may_have_a_driver():
            raise Unavailable(f"no OpenCL driver is in {loader.VENDORS}: {self.install_hint}")
        try:
            library = layer_library()
        except InputError as error:
            raise Unavailable(" ".join(str(error).split())) from None
        if ":" in str(library):
            raise Unavailable(
                f"OPENCL_LAYERS cannot hold the ':' in {library}: set PROFMATRIX_CACHE"
            )
        return Tool(str(library), LAYER_VERSION)

    def compile_parts(self, tool: Tool | None, options: Options) -> None:
        layer_library()

    def command(self, launch: Launch) -> Command:
        others = [path for path in launch.env.get("OPENCL_LAYERS", "").split(":") if path]
        layers = dict.fromkeys([*others, str(layer_library())])
        variables = {"OPENCL_LAYERS": ":".join(layers), "PROFMATRIX_OPENCL_DIR": str(launch.raw)}
        return Command(launch.argv, env=variables)

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        if any(launch.raw.glob(f"*{layout.SUFFIX}")):
            return outcome
        message = f"the OpenCL layer was never loaded: {loader.why_not_loaded(launch, outcome)}"
        if outcome.exit_code == 0 and not outcome.timed_out:
            return replace(outcome, failure=message)
        leave_note(launch.raw, "warning", message)
        return outcome
