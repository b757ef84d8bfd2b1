"""A real Go suite. It reports its own times, so that verdicts do not hang on the machine."""

import shutil
import subprocess

import pytest

from support import require_profiler

SOURCE = """package parse

import (
	"fmt"
	"os"
	"testing"
)

const factor = FACTOR

var sink int

//go:noinline
func scan(n int) {
	for i := 0; i < n; i++ {
		sink = sink*31 + i
	}
}

//go:noinline
func prepare(n int) {
	for i := 0; i < n; i++ {
		sink = sink*33 + i
	}
}

func report(b *testing.B, ns float64) {
	b.ReportMetric(ns, "ns/op")
	log, _ := os.OpenFile(os.Getenv("LOG"), os.O_APPEND|os.O_WRONLY, 0)
	fmt.Fprintln(log, b.Name(), factor, b.N)
}

func BenchmarkTable(b *testing.B) {
	b.Run("panics", func(b *testing.B) {
		if factor > 1 {
			panic("out of range")
		}
		report(b, 1e6)
	})
	b.Run("slow (a+b)", func(b *testing.B) {
		prepare(factor * factor * 500000)
		for i := 0; i < b.N; i++ {
			scan(factor * 100000)
		}
		report(b, factor*1e6)
	})
}

func BenchmarkSkips(b *testing.B)    { b.Skip("not today") }
func BenchmarkSteady(b *testing.B)   { report(b, 1e6) }
func BenchmarkUnwanted(b *testing.B) { b.Fatal("unwanted") }
func TestBroken(t *testing.T)        { t.Fatal("no benchmark") }
"""
SLOW = "BenchmarkTable/slow_(a+b)"


@pytest.fixture(scope="module")
def sources(suite):
    if not shutil.which("go"):
        pytest.skip("go is not on PATH")
    for build, factor in (("old", "1"), ("new", "3")):
        suite.write(f"{build}/go.mod", "module example.invalid/m\n\ngo 1.19\n")
        suite.write(f"{build}/parse/parse_test.go", SOURCE.replace("FACTOR", factor))
    suite.program |= {"harness": "go", "repeats": 8, "cwd": "{build}"}
    suite.program["env"] |= {"GOCACHE": str(suite.folder / "log/cache"), "GOPROXY": "off"}
    return suite


def test_go_test_runs_each_benchmark_as_often_on_both_sides(sources):
    command = "go test -vet=off -bench Table|Skips|Steady -benchtime 20x -benchmem ./..."

    rows = sources.campaign(keys={"command": command})

    prefix = "example.invalid/m/parse."
    assert {n.removeprefix(prefix): v for n, v in sources.outcomes(rows).items()} == {
        SLOW: "regressed",
        "BenchmarkTable/panics": "failed",
        "BenchmarkSkips": "skipped",
        "BenchmarkSteady": "unchanged",
    }
    assert "out of range" in rows[f"{prefix}BenchmarkTable/panics", "time_ns"].row()["note"]
    assert "not today" in rows[f"{prefix}BenchmarkSkips", "time_ns"].row()["note"]
    assert rows[prefix + SLOW, "allocs/op"].gates
    assert {count for name, _, count in sources.ran if name == SLOW} == {"1", "20"}

    sources.campaign(keys={"command": command})
    assert sources.ran == []


def test_an_executable_gets_its_culprit_from_perf(sources):
    require_profiler("perf-record")
    for build in ("old", "new"):
        command = ["env", f"GOCACHE={sources.folder}/log/cache", "go", "test", "-c", "-vet=off"]
        subprocess.run([*command, "./parse"], cwd=sources.folder / build, check=True)
    keys = {
        "command": "./parse.test -test.bench /slow -test.bench Table/slow",
        "profilers": "perf-record",
    }

    row = sources.campaign(keys=keys)[SLOW, "time_ns"]

    assert row.culprit == "example.invalid/m/parse.scan"
    assert not [frame for frame in row.culprit_path if frame.startswith("testing.")]
    counts = [[int(n) for _, own, n in sources.ran if own == factor] for factor in "13"]
    assert counts[0][-12:] == counts[1][-12:]
