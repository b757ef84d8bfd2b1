from manual_pages import follow


def test_the_manual_compares_two_training_runs(cli, loop):
    loop.steps().trace.save("before.json")
    loop.steps(load=1500).trace.save("after.json")
    _, _, compared, steps, operators, _ = follow(cli, "steps.md")
    assert "regressed" in compared and "DataLoaderIter" in compared
    assert steps.count("ProfilerStep") == 4
    assert "aten::mm" in operators
    assert "step time" in (cli.results / "report.html").read_text()
