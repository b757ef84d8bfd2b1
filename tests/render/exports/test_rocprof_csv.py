import csv

import pytest

import profmatrix
from profmatrix.errors import InputError
from profmatrix.render.rocprof_csv import export_rocprof_csv

SUMMARY = "kind, name, device, calls, total_ns, min_ns, max_ns, round(stddev_ns, 3)"
API_HEADER = "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp"


def export(cli, path, **options):
    (run,) = cli.load("trace", path)
    with profmatrix.open(cli.results) as database:
        return export_rocprof_csv(database, run.run_id, cli.folder / "out", **options)


def column(cli, file, name):
    with (cli.folder / "out" / f"{file}.csv").open(newline="") as text:
        return [row[name] for row in csv.DictReader(text)]


def assert_round_trip(traces):
    traces.cli.load("again", traces.cli.folder / "out")
    original = traces.rows("span_summaries", SUMMARY)
    assert original and traces.rows("span_summaries", SUMMARY, "again") == original


@pytest.mark.parametrize(
    ("index", "gpu", "cpu"),
    [
        ("absolute", "Agent 3", "Agent 0"),
        ("relative", "Agent 1", "Agent 0"),
        ("type-relative", "GPU 0", "CPU 0"),
    ],
)
def test_importing_an_export_gives_the_same_summary(traces, cli, index, gpu, cpu):
    export(cli, traces.database(), agent_index=index)
    assert column(cli, "memory_copy_trace", "Source_Agent_Id") == [gpu]
    assert column(cli, "memory_copy_trace", "Destination_Agent_Id") == [cpu]
    assert_round_trip(traces)
    assert traces.rows("counters", "name, value", "again") == traces.rows("counters", "name, value")


def test_the_command_writes_a_file_for_each_domain_with_data(traces, cli):
    cli.load("trace", traces.database())
    cli("export", "trace", "--to", "rocprof-csv", "-o", "out", "--prefix", "p", "--kernel-rename")
    domains = ["kernel", "memory_copy", "memory_allocation", "scratch_memory"]
    domains += ["hip_api", "rccl_api", "marker_api"]
    names = {f"p_{domain}_{part}.csv" for domain in domains for part in ("trace", "stats")}
    names |= {"p_agent_info.csv", "p_counter_trace.csv"}
    assert {path.name for path in (cli.folder / "out").iterdir()} == names
    assert column(cli, "p_kernel_trace", "Kernel_Name") == ["step", traces.FILL, traces.SCALE]
    assert column(cli, "p_agent_info", "Capability") == ["", str(1 << 7 | 2 << 12)]
    assert column(cli, "p_agent_info", "Grid_Max_Dim_Y") == ["", "65535"]
    assert column(cli, "p_memory_allocation_trace", "Address") == ["0xfffffffffffff000"] * 2
    assert (cli.folder / "out" / "p_scratch_memory_trace.csv").read_bytes() == (
        b'"Kind","Operation","Agent_Id","Queue_Id","Thread_Id","Alloc_Flags","Start_Timestamp",'
        b'"End_Timestamp"\n"SCRATCH_MEMORY","SCRATCH_MEMORY_ALLOC","Agent 1",,90,2,'
        b"9007199254745293,9007199254745893\n"
    )


def test_awkward_names_survive(traces, cli):
    names = ['a<"b", c>(d)', "two\nlines", "=1+1", "k<" + "int, " * 2000 + ">"]
    path = traces.kernels(dispatches=[(name, n, n + 5) for n, name in enumerate(names)])
    export(cli, path, verbatim=True)
    assert column(cli, "kernel_trace", "Kernel_Name") == names
    assert_round_trip(traces)


def test_a_name_is_no_formula_unless_asked_for_verbatim(traces, cli):
    names = ["=1+1", "@sum", "-k", "-1", "a=b"]
    cli.load(
        "trace", traces.kernels(dispatches=[(name, n, 2 * n) for n, name in enumerate(names, 1)])
    )
    command = ("export", "trace", "--to", "rocprof-csv", "-o", "out")
    assert "6 cells" in cli(*command).stderr
    guarded = ["'=1+1", "'@sum", "'-k", "-1", "a=b"]
    assert column(cli, "kernel_trace", "Kernel_Name") == guarded
    assert column(cli, "kernel_stats", "Name") == guarded[::-1]
    cli(*command, "--verbatim")
    assert column(cli, "kernel_trace", "Kernel_Name") == names


def test_without_stored_regions_a_kernel_takes_the_innermost_range_of_its_launch(traces, cli):
    traces.kernels()
    launches = [["HIP_RUNTIME_API", "launch", 90, 90, n, 100 * n, 100 * n + 9] for n in (1, 2, 3)]
    ranges = [("outer", 50, 250), ("inner", 190, 240)]
    markers = [["MARKER_CORE_API", name, 90, 90, 9, *times] for name, *times in ranges]
    traces.csv("90_hip_api_trace.csv", API_HEADER, launches + markers)
    export(cli, traces.folder, kernel_rename=True)
    assert column(cli, "kernel_trace", "Kernel_Name") == ["outer", "inner", traces.SCALE]


def test_devices_that_are_no_agents_keep_their_labels(traces, cli):
    header = "Index KernelName gpu-id BeginNs EndNs"
    export(cli, traces.csv("results.csv", header, [[0, "f", 8, 1, 5], [1, "f", 3, 1, 9]]))
    assert column(cli, "kernel_trace", "Agent_Id") == ["Agent 1", "Agent 0"]
    assert_round_trip(traces)


@pytest.mark.parametrize(
    "path",
    [
        "cases/amd/all-domains.db",
        "cases/amd/opencl-failed-enqueue.atp",
        "corpus/rocpd/bmm",
        "corpus/rocprofv3-csv/docs-2025",
        "corpus/rocprof-legacy/v1-hip-trace-db",
    ],
)
def test_real_traces_make_the_round_trip(traces, cli, shared, path):
    export(cli, shared(path))
    assert_round_trip(traces)


def test_a_prefix_cannot_leave_the_folder(traces, cli):
    with pytest.raises(InputError, match="no slash"):
        export(cli, traces.kernels(), prefix="../up")


def test_files_of_an_earlier_export_are_pointed_out(traces, cli):
    export(cli, traces.database())
    assert "memory_copy_trace.csv" in export(cli, traces.kernels()).notes[-1]
