from manual_pages import follow


def test_the_manual_tunes_a_kernel(cli, workload):
    workload("workloads/naive/MI300X_A1")
    workload("workloads/tiled/MI300X_A1", pmc_perf={"30000,20000,900": "10000,0,100"})
    _, _, compared, roofline, occupancy, _ = follow(cli, "kernels.md")
    assert compared.startswith("Kernel time") and "improved" in compared
    assert roofline.startswith("Roofline") and occupancy.startswith("Occupancy")
    assert "naive → tiled" in (cli.results / "report.html").read_text()
