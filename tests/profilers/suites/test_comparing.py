"""Imported suites in `compare`, `history` and the terminal."""

import json


def go(values, suffix="-8", more=""):
    lines = (f"Benchmark{n}{suffix} 10 {v} ns/op{more}\n" for n, vs in values.items() for v in vs)
    return "".join(lines)


def test_samples_narrow_what_drift_may_explain(suites):
    before = go({"Many": [100, 101, 102, 103], "One": [100], "Near": [100, 101, 102], "Gone": [1]})
    after = go(
        {"Many": [140, 141, 142, 143], "One": [140], "Near": [110, 111, 112], "New": [1]}, "-16"
    )

    rows = suites.compare(before, after)

    assert {name: row.verdict for (name, _), row in rows.items()} == {
        "BenchmarkMany-16": "regressed",
        "BenchmarkOne-16": "inconclusive",
        "BenchmarkNear-16": "inconclusive",
        "BenchmarkGone-8": "removed",
        "BenchmarkNew-16": "added",
    }
    assert all(r.scope == "benchmark" and r.gates and not r.paired for r in rows.values())


def test_figures_have_their_direction_where_it_is_known(suites):
    head = "Unit score better=higher\n"
    before = go({"A": [5]}, more=" 100 MB/s 2 allocs/op 64 B/op 10 hits 10 score")
    after = go({"A": [5]}, more=" 10 MB/s 3 allocs/op 64 B/op 99 hits 99 score")

    rows = suites.compare(head + before, head + after)

    assert {metric: (row.verdict, row.gates) for (_, metric), row in rows.items()} == {
        "time_ns": ("unchanged", True),
        "MB/s": ("regressed", True),
        "allocs/op": ("regressed", True),
        "B/op": ("unchanged", True),
        "hits": ("inconclusive", False),
        "score": ("improved", True),
    }


def test_the_iterations_of_one_fork_are_one_sample(suites):
    def jmh(*forks):
        metric = {"score": 1, "scoreUnit": "ns/op", "rawData": forks}
        return [{"benchmark": "b", "mode": "avgt", "primaryMetric": metric}]

    one = suites.compare(jmh([100, 101, 102]), jmh([140, 141, 142]))
    three = suites.compare(jmh([100], [101], [102]), jmh([140], [141], [142]))

    assert [rows["b", "time_ns"].verdict for rows in (one, three)] == ["inconclusive", "regressed"]


def test_the_gate_does_not_pass_what_is_lost(suites):
    def status(ending):
        suites.load(go({"A": [5]}) + ending, "b")
        return suites.cli("compare", "a", "b", "--fail-on-regression", status=None).returncode

    suites.load(go({"A": [5], "B": [5]}) + "--- SKIP: BenchmarkC\n", "a")

    assert status(go({"B": [5], "D": [1]}) + "--- SKIP: BenchmarkC\n") == 0
    assert status("--- SKIP: BenchmarkB\n") == 4
    assert status("--- FAIL: BenchmarkB\n") == 1


def test_a_thousand_benchmarks_stay_short_and_have_a_history(suites):
    for build, slow in (("a", 100), ("b", 100), ("c", 300)):
        suites.load(go({f"N{n}x": [slow if n == 777 else 100] for n in range(1000)}), build)

    text = suites.cli("compare", "a", "c", "--format", "md").stdout
    history = suites.cli("history", "imported")
    line = json.loads(suites.cli("history", "BenchmarkN777x-8", "--format", "json").stdout)

    assert "BenchmarkN777x" in text
    assert "1,000 benchmarks: 1 regressed, 999 unchanged (999 not listed" in text
    assert len(text.splitlines()) < 12
    assert len(history.stdout.splitlines()) < 6
    assert "999 benchmarks have no step" in history.stderr
    assert [(p["build"], p["ratio"], p["step"]) for p in line] == [
        ("a", 1, None),
        ("b", 1, None),
        ("c", 3, "slower"),
    ]


def test_real_pairs(suites, shared):
    def verdicts(folder, *names):
        rows = suites.compare(*(shared(f"corpus/{folder}/{name}") for name in names))
        return {name: row.verdict for (name, metric), row in rows.items() if metric == "time_ns"}

    crc = verdicts("go-bench", "crc-old.txt", "crc-new.txt")
    same = verdicts("nvbench", "ref.json", "cmp.json")

    assert crc["BenchmarkCRC32/poly=IEEE/size=32kB/align=0-8"] == "improved"
    assert "regressed" not in crc.values()
    assert not {"regressed", "improved", "added", "removed"} & set(same.values())
