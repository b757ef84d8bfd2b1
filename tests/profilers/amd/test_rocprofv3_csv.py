import csv
import gzip
import io

import pytest

from profmatrix.errors import InputError
from profmatrix.profilers.common.delimited import blocks

API_HEADER = "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp"


def saved_again(text, **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows(csv.reader(io.StringIO(text)))
    return output.getvalue()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: saved_again(text, delimiter=";").encode("utf-8-sig"),
        lambda text: saved_again(text, delimiter="\t").encode("utf-16"),
        lambda text: saved_again(text, quoting=csv.QUOTE_ALL, lineterminator="\r").encode(),
        lambda text: ("Run of Monday\n\n" + text.replace("\n", "\n" + "," * 21 + "\n")).encode(),
        lambda text: text.replace("Kernel_Name", "kernel name").rstrip().encode(),
        lambda text: text.replace("9007199254745993", '"9,007,199,254,745,993"').encode(),
    ],
)
def test_a_file_saved_again_reads_the_same(traces, save):
    path = traces.kernels()
    path.write_bytes(save(path.read_text()))
    assert traces.totals(path) == traces.expected


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", ":1: the file is empty"),
        (lambda text: text[:40], ":1: the file is cut off"),
        (lambda text: text.splitlines()[0], ":1: the trace holds no events"),
        (lambda text: text + "Total" + "," * 9 + "5,9" + "," * 11 + "\n", ":5: Kernel_Name has no"),
        (lambda text: text[:-30], ":4: the row has .* cut off"),
        (lambda text: text[: text.rindex("float")], ":4: a quote is never closed"),
        (lambda text: text.replace("9007199254747993", "9.0072E+15"), ":3: .*spreadsheet rounded"),
        (lambda text: text.replace("9007199254747993", "soon"), ":3: .*'soon' is not a number"),
        (lambda text: text.replace('"End_Timestamp"', '"End"'), ":1: .*End_Timestamp is missing"),
        (
            lambda text: saved_again(text).replace("3,", "0,").replace("994,", "990,"),
            ":2: .*spreadsheet rounded them to 15",
        ),
    ],
)
def test_bad_files_are_refused_with_line_and_cause(traces, damage, message):
    path = traces.kernels()
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=f"90_kernel_trace.csv{message}"):
        traces.totals(path)


def test_a_cut_in_the_last_timestamp_is_noticed(traces):
    path = traces.csv("a.csv", API_HEADER, [["HIP_RUNTIME_API", "hipFree", 1, 1, 1, 5000, 6000]])
    path.write_text(path.read_text()[:-2])
    with pytest.raises(InputError, match=":2: the file is cut off"):
        traces.totals(path)


def test_dispatches_without_a_duration_are_counted_in_a_note(traces):
    never_started = ("late", -traces.T0, 100)
    path = traces.kernels(dispatches=[("a", 1, 8), ("b", 9, 9), ("c", 9, 2), never_started])
    assert traces.totals(path) == {"a": (1, 7)}
    assert traces.rows("findings", "kind, count") == [("dropped", 3)]


def test_quotes_that_the_tool_did_not_double_stay_in_the_name(traces):
    names = ['step 1, "warm"', 'say "a, b" twice']
    path = traces.csv("m.csv", API_HEADER, [["MARKER_CORE_API", n, 1, 1, 1, 5, 5] for n in names])
    path.write_text(path.read_text().replace('""', '"'))
    assert traces.totals(path, kind="marker") == dict.fromkeys(names, (1, 0))


@pytest.mark.parametrize("agent", [1, "Agent 1", "Agent 3", "GPU 0"])
def test_every_spelling_of_an_agent_is_one_device(traces, agent):
    agents = [[0, 0, "CPU"], [3, 1, "GPU"]]
    traces.csv("90_agent_info.csv", "Node_Id Logical_Node_Id Agent_Type", agents)
    traces.kernels(agent=agent)
    traces.totals()
    assert traces.rows("spans", "device, pid") == [("GPU 0", 90)]


def test_ranks_add_up_and_keep_their_numbers(traces):
    for rank in (2, 10):
        traces.kernels(f"rank{rank}/out_kernel_trace.csv")
    assert traces.totals()[traces.FILL] == (2, 1000)
    assert traces.rows("spans", "rank") == [(2,), (10,)]


def test_events_in_several_files_count_once(traces):
    traces.database()
    traces.counters(names=["SQ_WAVES", "FETCH_SIZE"])
    traces.kernels("converted/out_kernel_trace.csv")
    traces.path("90_kernel_trace.csv.gz").write_bytes(gzip.compress(traces.kernels().read_bytes()))
    traces.csv("90_kernel_stats.csv", "Name Calls TotalDurationNs MinNs", [["x", 1, 1, 1]])
    assert traces.totals() == traces.expected
    assert traces.rows("counters", "name, count(*), sum(value)") == [
        ("FETCH_SIZE", 3, 63),
        ("SQ_WAVES", 3, 64 + 8 + 31.5),
    ]
    assert traces.rows("findings", "kind") == [("note",)]


def test_counters_alone_give_one_span_a_dispatch_and_sum_their_instances(traces, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 100)
    assert traces.totals(traces.counters(names=["A", "B", "A"])) == traces.expected
    assert traces.rows("counters", "name, count(*), sum(value)") == [("A", 3, 126), ("B", 3, 63)]


def test_further_passes_give_counters_but_no_time(traces):
    traces.counters("pmc_1/90_counter_collection.csv", ["A"])
    traces.counters("pmc_2/91_counter_collection.csv", ["B"], tid=91, later=10**6)
    assert traces.totals() == traces.expected
    assert traces.rows("counters", "name, count(*)") == [("A", 3), ("B", 3)]


@pytest.mark.parametrize("with_traces", [False, True])
def test_runs_for_other_counters_give_no_time_whatever_their_names(traces, with_traces):
    for prefix, names, tid, later in (("hits", ["A", "B"], 90, 10**6), ("lds", ["C"], 91, 0)):
        traces.counters(f"{prefix}_counter_collection.csv", names, tid=tid, later=later)
        if with_traces:
            traces.kernels(f"{prefix}_kernel_trace.csv", [("k", later + 1, later + 11)], tid)
    assert traces.totals() == ({"k": (1, 10)} if with_traces else traces.expected)
    assert traces.rows("counters", "name, count(*)") == [("A", 3), ("B", 3), ("C", 3)]
    assert "another execution" in traces.rows("findings", "message")[0][0]


@pytest.mark.parametrize(("prefix", "second"), [("9", "A"), ("rank", "B")])
def test_processes_and_ranks_with_counters_add_up(traces, prefix, second):
    traces.counters(f"{prefix}0_counter_collection.csv", ["A"])
    traces.counters(f"{prefix}1_counter_collection.csv", [second], tid=91, later=10**6)
    assert traces.totals()[traces.FILL] == (2, 1000)


def test_a_copy_of_a_trace_without_its_counters_keeps_the_times(traces):
    traces.counters("a_counter_collection.csv")
    traces.kernels("a_kernel_trace.csv")
    traces.kernels("copy_kernel_trace.csv")
    assert traces.totals() == traces.expected
    assert traces.rows("counters", "name, count(*)") == [("SQ_WAVES", 3)]


def test_a_database_with_counters_beside_one_without_gives_no_time(traces):
    traces.database("pmc_results.db", 90)
    traces.database("trace_results.db", 91, "DELETE FROM rocpd_pmc_event$;")
    assert traces.totals() == traces.expected
    assert traces.rows("counters", "name, sum(value)") == [("SQ_WAVES", 72)]


def test_statistics_alone_are_refused_with_advice(traces):
    path = traces.csv("kernel_stats.csv", "Name Calls TotalDurationNs MinNs", [["x", 1, 1, 1]])
    with pytest.raises(InputError, match=r"summary of a trace(.|\n)*kernel_trace.csv"):
        traces.totals(path)


@pytest.mark.parametrize("column", ["Kernel_Name", "Counter_Name", "Counter_Value"])
def test_a_lost_column_is_named(traces, column):
    path = traces.kernels() if column == "Kernel_Name" else traces.counters(names=("A", "B"))
    path.write_text(path.read_text().replace(column, "Other"))
    with pytest.raises(InputError, match=f":1: the column {column} is missing"):
        traces.totals(path)
