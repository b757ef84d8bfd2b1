"""Memcheck: a made-up report, and real valgrind."""

import re
import subprocess

import pytest

from profmatrix.errors import InputError


def problems(rows):
    return {
        row["signature"]: (row["kind"], row["count"], row["bytes"])
        for row in rows
        if row["kind"] in ("error", "leak")
    }


def test_errors_have_their_counts_and_leaks_their_own_function(read, sample):
    tables = read("memcheck", sample("memcheck.xml"))

    assert problems(tables["findings"]) == {
        "InvalidRead: scan < main": ("error", 250, None),
        "Leak_DefinitelyLost: remember": ("leak", 1, 48),
    }
    assert "main (app.c:20)\nAddress 0x4a40094" in tables["findings"][1]["detail"]
    assert [row["value"] for row in tables["measurements"]] == [251, 48]


def test_the_start_of_a_killed_run_is_read_and_said_to_be(read, sample):
    text = sample("memcheck.xml").read_text()
    tables = read("memcheck", text[: text.index("<xwhat>") + 3])

    assert [row["kind"] for row in tables["findings"]] == ["truncated", "error"]
    assert [(row["metric"], row["exact"]) for row in tables["measurements"]] == [("errors", False)]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("</kind><what>", "</kin><what>", ":9: the XML is damaged: mismatched tag"),
        ("<status>", '<?xml version="1.0"?>', "--child-silent-after-fork=yes"),
        (">250<", ">many<", ":37: <count> in this <pair> is not a whole number"),
    ],
)
def test_damage_is_named_with_its_line(read, sample, old, new, said):
    with pytest.raises(InputError, match=said):
        read("memcheck", sample("memcheck.xml").read_text().replace(old, new))


def test_a_text_log_is_told_how_to_become_xml(read):
    with pytest.raises(InputError, match="--xml=yes"):
        read("memcheck", "==7== Memcheck, a memory error detector\n")


def test_real_errors_equal_valgrinds_summary(profile, work):
    run = profile("memcheck", work, "errors")
    said = subprocess.run(["valgrind", "--leak-check=full", work, "errors"], capture_output=True)

    assert run.figures["errors"] == int(re.search(rb"SUMMARY: (\d+) errors", said.stderr)[1])
    assert problems(run.rows("findings")) == {
        "InvalidWrite: write_past_end < main": ("error", 3, None),
        "Leak_DefinitelyLost: lose_a_block < main": ("leak", 1, 10),
    }


def test_a_forked_child_adds_its_own_errors_and_not_its_parents(profile, work):
    followed = profile("memcheck", work, "error-in-child")
    alone = profile("memcheck", "--no-follow-child", work, "error-in-child")

    assert followed.figures == {"errors": 4, "leaked_bytes": 10}
    assert alone.figures == {"errors": 1, "leaked_bytes": 10}


def test_a_clean_program_behind_a_shell_has_no_errors(profile, work, wrapper):
    run = profile("memcheck", wrapper(f"{work} heap\ntrue", shell="/bin/bash"))

    assert run.figures == {"errors": 0, "leaked_bytes": 0}


def test_only_a_new_error_is_a_regression(cli, profile, work, build_work):
    profile("memcheck", work, "errors", name="old")
    profile("memcheck", build_work("-O0"), "errors", name="rebuilt")
    profile("memcheck", build_work("-DNEW_LEAK"), "errors", name="leaky")

    cli("compare", "old", "rebuilt", "--fail-on-regression")
    rows = cli.json("compare", "old", "leaky", "--fail-on-regression", status=3)

    assert [row["verdict"] for row in rows if row["scope"] == "finding"] == ["added"]


def test_leaks_that_were_kept_out_of_the_xml_are_not_zero(read, sample):
    options = "<args><vargv><exe>valgrind</exe><arg>--xtree-leak=yes</arg></vargv>"
    tables = read("memcheck", sample("memcheck.xml").read_text().replace("<args>", options))

    assert [row["metric"] for row in tables["measurements"]] == ["errors"]
    assert "--xtree-leak=yes keeps leaks out" in tables["findings"][0]["message"]


def test_a_forked_childs_report_in_the_same_file_gets_directions(read, sample):
    with pytest.raises(InputError, match="--child-silent-after-fork=yes"):
        read("memcheck", sample("memcheck.xml").read_text() + "<status>\n")
