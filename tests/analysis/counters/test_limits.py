"""The roofline, occupancy, and the sentence that sums them up."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.analysis.counters.occupancy import occupancy_of
from profmatrix.profilers.common.demangle import demangle

KINDS = [f"SQ_INSTS_VALU_{op}_F{n}" for op in ("ADD", "MUL", "FMA", "TRANS") for n in (16, 32, 64)]
KINDS += [f"SQ_INSTS_VALU_MFMA_MOPS_{kind}" for kind in ("F8", "F16", "BF16", "F32", "F64")]
ZEROS = [*KINDS, "TCP_TCC_WRITE_REQ_sum", "TCC_EA0_RDREQ_32B_sum", "TCC_EA0_WRREQ_sum"]
ZEROS += ["TCP_TCC_ATOMIC_WITH_RET_REQ_sum", "TCP_TCC_ATOMIC_WITHOUT_RET_REQ_sum"]
# A dispatch of `transpose`: 1,536,000 FLOPs, and 640,000, 320,000 and 192,000 bytes.
COUNTS = dict.fromkeys([*ZEROS, "TCC_EA0_WRREQ_64B_sum"], 0) | {
    "SQ_INSTS_VALU_FMA_F32": 4000,
    "SQ_INSTS_VALU_MFMA_MOPS_BF16": 2000,
    "TCP_TOTAL_CACHE_ACCESSES_sum": 10000,
    "TCP_TCC_READ_REQ_sum": 5000,
    "TCC_EA0_RDREQ_sum": 2000,
    "TCC_BUBBLE_sum": 1000,
    "TCC_HIT_sum": 30,
    "TCC_MISS_sum": 10,
    "SQ_WAVE_CYCLES": 75000,
}
ROOFS = "device,HBMBw,HBMBwLow,L2Bw,L1Bw,MFMABF16Flops\n0,160,1,5000,0,4000\n1,9,9,9,9,9\n"


@pytest.fixture
def load(cli, workload):
    def make(roofs=None, without=(), **system):
        folder = workload(sysinfo={"gfx950": "gfx942", **system})
        counts = {name: n for name, n in COUNTS.items() if name not in without}
        header, *lines = (folder / "pmc_perf.csv").read_text().splitlines()
        rows = [[*counts, header]] + [
            [*(n * (name not in KINDS or "fill" not in line) for name, n in counts.items()), line]
            for line in lines
        ]
        (folder / "pmc_perf.csv").write_text("".join(",".join(map(str, r)) + "\n" for r in rows))
        if roofs:
            (folder / "roofline.csv").write_text(roofs)
        cli.load("a", folder)

    return make


def picked(row, keys):
    return [row[key] for key in keys.split()]


def test_a_point_is_a_ratio_of_sums_under_the_measured_roof_of_its_main_arithmetic(load, rows):
    load(ROOFS)
    l1, l2, hbm, *fill = rows("analyze", "a", "roofline")

    keys = "level intensity gflops roof_gflops percent_of_roof bound roof_source"
    assert picked(hbm, keys) == ["hbm", 8, 1024, 1280, 80, "memory", "measured"]
    assert picked(l2, keys) == ["l2", 4.8, 1024, 4000, 25.6, "compute", "measured"]
    assert picked(l1, "intensity peak_gb_per_s hit_rate") == [2.4, 6400, 50]  # 0 is no roof
    assert picked(l2, "arithmetic hit_rate") == ["matrix BF16", 75]
    assert hbm["diagnosis"].startswith("Bound by HBM bandwidth, at 80% of its measured roof; it")
    assert picked(fill[2], "intensity gflops bound gb_per_s") == [None, None, None, 768]
    assert "over 100%" in fill[2]["diagnosis"]


@pytest.mark.parametrize("roofs", [None, "device,HBMBw\n0,fast\n"])
def test_without_usable_measured_roofs_the_data_sheet_is_named(cli, load, rows, roofs):
    load(roofs)
    hbm = rows("analyze", "a", "roofline", "--kernel", "0")[2]
    assert picked(hbm, "roof_gflops peak_gflops roof_source") == [8 * 2048, 204800, "data sheet"]
    notes = cli("analyze", "a", "roofline").stderr
    assert "roofs: data sheet" in notes
    assert ("roofline.csv, line 2: hbmbw 'fast' is not a number" in notes) == bool(roofs)


def test_a_missing_counter_gives_null_only_where_it_is_needed(load, rows):
    load(without=["TCC_BUBBLE_sum", "SQ_INSTS_VALU_MFMA_MOPS_F8"])
    l1, _, hbm, *_ = rows("analyze", "a", "roofline")
    assert picked(hbm, "intensity bound missing") == [None, None, "TCC_BUBBLE_sum"]
    assert picked(l1, "intensity not_counted") == [2.4, "matrix F8"]


def test_without_a_kind_of_arithmetic_there_is_no_point(load, rows):
    load(without=["SQ_INSTS_VALU_ADD_F64"])
    row = rows("analyze", "a", "roofline")[0]
    assert picked(row, "intensity gflops missing") == [None, None, "SQ_INSTS_VALU_ADD_F64"]


@pytest.mark.parametrize("system", [{}, {",4,2,64": ",4,1,64"}], ids=["whole", "one die stated"])
def test_occupancy_counts_all_dies(load, rows, system):
    load(**system)
    row = rows("analyze", "a", "occupancy")[0]
    assert picked(row, "achieved possible limiter launched") == [2, 32, "grid size", 2.56]


def test_halved_registers_of_an_mi350_are_doubled(cli, rows, workload):
    cli.load("a", workload(pmc_perf={",24,0,16": ",64,0,16"}))
    assert picked(rows("analyze", "a", "occupancy", "--kernel", "0")[0], "registers possible") == [
        128,
        16,
    ]


def shape(architecture, workgroup, registers, lds_bytes=0, accum=0, scalars=None, grid=10**9):
    return {
        **{"architecture": architecture, "workgroup": workgroup, "registers": registers},
        **{"lds_bytes": lds_bytes, "accum_registers": accum, "scalar_registers": scalars},
        **{"grid": grid, "compute_units": 100},
    }


@pytest.mark.parametrize(
    ("launch", "possible", "limiter"),
    [
        (shape("gfx942", 256, 64), 32, "none"),
        (shape("gfx942", 256, 65), 28, "vector registers"),
        (shape("gfx942", 512, 4, accum=132), 8, "vector registers"),
        (shape("gfx908", 256, 64, accum=64), 16, "vector registers"),
        (shape("gfx90a", 256, 8, scalars=112), 28, "scalar registers"),
        (shape("gfx942", 256, 8, 20000), 12, "LDS"),
        (shape("gfx950", 256, 8, 20000), 32, "none"),
        (shape("gfx942", 256, 256, 32768), 8, "vector registers and LDS"),
        (shape("gfx942", 768, 8), 24, "workgroup size"),
        (shape("gfx942", 64, 8), 32, "none"),
        (shape("gfx942", 256, 8, grid=256 * 799), 32, "grid size"),
        (shape("sm_80", 256, 38), 48, "registers"),
        (shape("sm_80", 128, 86, 32768), 16, "shared memory"),
        (shape("sm_86", 32, 16), 16, "workgroup size"),
        (shape("sm_86", 1024, 255), None, None),
        (shape("sm_86", 256, None), None, None),
        (shape("sm_35", 256, 16), None, None),
    ],
)
def test_the_scarcest_resource_is_the_limiter(launch, possible, limiter):
    found = occupancy_of(launch, {})
    assert picked(found, "possible limiter") == [possible, limiter]
    assert bool(found["missing"]) == (possible is None)


@given(
    st.sampled_from(["gfx908", "gfx942", "gfx950", "sm_75", "sm_90"]),
    st.integers(1, 1024),
    st.integers(0, 255),
    st.integers(0, 1 << 17),
)
def test_using_more_never_admits_more_waves(architecture, workgroup, registers, lds_bytes):
    less, more = (
        occupancy_of(shape(architecture, workgroup, registers + 8 * n, lds_bytes + 999 * n), {})
        for n in (0, 1)
    )
    assert (more["possible"] or 0) <= (less["possible"] or 0) <= less["most"]


@pytest.mark.parametrize(
    "name", ["mi300x-bmm1", "mi300x-bmm2", "mi300-gemm-fp8", "mi200-mixbench-omniperf1"]
)
def test_real_rooflines_equal_rocprof_computes(cli, rows, shared, name):
    cli.load("a", shared(f"corpus/rocprof-compute/{name}"))
    found = {(row["name"], row["level"]): row for row in rows("analyze", "a", "roofline")}
    with shared(f"corpus/roofline/{name}.expected-roofline.csv").open() as file:
        expected = list(csv.DictReader(file))
    assert expected
    for kernel in expected:
        for level in ("l1", "l2", "hbm"):
            wanted = [float(kernel[key]) for key in (f"ai_{level}", "gflops")]
            row = found[demangle(kernel["kernel"]), level]
            assert picked(row, "intensity gflops") == [
                pytest.approx(n) if n else None for n in wanted
            ]
    for row in rows("analyze", "a", "occupancy"):
        assert 0 < row["achieved"] <= row["possible"]
