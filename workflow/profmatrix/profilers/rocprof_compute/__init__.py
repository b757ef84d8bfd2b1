"""rocprof-compute, once called Omniperf: AMD hardware counters, a workload folder a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.profilers.common.base import Command, Launch, Options, Outcome, Profiler, Tool
from profmatrix.profilers.common.source import Source, sources_under
from profmatrix.profilers.rocprof_compute import folders, installation
from profmatrix.store.batches import Batch, RunFacts

RAW_FOLDER = "workload"


@dataclass(frozen=True)
class RocprofComputeOptions(Options):
    measure_roofs: bool = False  # run the tool's benchmarks of the GPU too


class RocprofCompute(Profiler):
    title = "AMD hardware counters"
    executable = "rocprof-compute"
    install_hint = "run `profmatrix setup`"
    primary_metric = "kernel_ns"
    reader_version = 2
    options = RocprofComputeOptions
    experimental = True
    uses_gpu = True
    writes_to_stdout = True

    # `profmatrix run` sets these: the build's name, and its folder among ck-rocprof's workloads.
    workload_name = RAW_FOLDER
    destination: Path | None = None

    def claim(self, sources: Sequence[Source]) -> list[Source]:
        """Whole folders, so that no other reader takes a workload's passes for a trace."""
        workloads = folders.workloads_among(sources)
        return [s for s in sources if any(s.path.is_relative_to(folder) for folder in workloads)]

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.rocprof_compute.workload import read_workload

        workloads = folders.workloads_among(sources)
        if not workloads:
            raise InputError("rocprof-compute left no workload")
        if len(workloads) > 1:
            raise InputError(
                f"{len(workloads)} workloads cannot be one build: "
                + ", ".join(map(str, workloads[:5])),
                hint="Import each folder under a name of its own.",
            )
        return read_workload(workloads[0])

    def locate(self) -> Tool:
        return installation.ready_tool()

    def command(self, launch: Launch) -> Command:
        if self.destination:
            folders.set_aside(self.destination)
        tool = Path(launch.tool.path)
        folder = self.destination or launch.raw / RAW_FOLDER
        options = [] if launch.options.measure_roofs else ["--no-roof"]
        options += installation.output_options(launch.tool, folder, self.workload_name)
        program = installation.program_arguments(tool, launch.argv, launch.env.get("PATH"))
        return Command(
            [
                *installation.launcher(tool),
                "profile",
                *options,
                *launch.options.args,
                "--",
                *program,
            ]
        )

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        folder = self.destination or launch.raw / RAW_FOLDER
        succeeded = outcome.exit_code == 0 and not outcome.timed_out
        if succeeded and not folders.folder_with_data(folder):
            cause = "rocprof-compute left no pmc_perf.csv"
            if folders.ran_no_kernel(folder):
                cause = f"no kernel ran, so {cause}"
            outcome, succeeded = replace(outcome, failure=cause), False
        if outcome.exit_code > 0 and not outcome.failure:
            # Its own errors and the program's end in the same status.
            cause = f"the tool, or the program under it, exited with status {outcome.exit_code}"
            problem = installation.gpu_access_problem()
            outcome = replace(outcome, failure=f"{cause}; {problem}" if problem else cause)
        if self.destination:
            if succeeded:
                folders.copy_essentials(sources_under(folder), folder, launch.raw / RAW_FOLDER)
            folders.settle(self.destination, keep_new=succeeded)
        return outcome
