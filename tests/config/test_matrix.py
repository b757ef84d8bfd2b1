"""`params`, `cases` and `exclude`, for builds and programs, and what their values may fill."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.config.loader import load_campaign
from profmatrix.config.matrix import named_points
from profmatrix.config.placeholders import filled, partly_filled
from profmatrix.config.schema import Matrix
from profmatrix.errors import InputError
from profmatrix.store.folder import is_name

GOOD = """\
builds:
  opt:
    source: .
    command: "make CC={cc} CFLAGS=-O{level} OUT={out}"
    params: {cc: [gcc, clang], level: [2, 3]}
programs:
  solve:
    command: "solve {mesh} {steps}"
    cases: [{mesh: small, steps: 900}, {steps: 40, mesh: large}]
    params: {ranks: [1, 2]}
    timeout: "{steps}"
    resources: {tasks: "{ranks}", memory: "{ranks}G"}
resources: {cpus: "{ranks}", tasks: 9, partition: short}
"""


def load(folder, text):
    (folder / "campaign.yaml").write_text(text)
    return load_campaign(folder / "campaign.yaml")


def test_builds_are_named_after_their_values(tmp_path):
    campaign = load(tmp_path, GOOD.replace("3]}", "3]}\n    exclude: {cc: clang, level: 2}"))

    assert list(campaign.builds) == ["opt-gcc-2", "opt-gcc-3", "opt-clang-3"]
    assert campaign.baseline == "opt-gcc-2"


def test_cases_are_crossed_with_params_and_fill_resources_and_timeout(tmp_path):
    campaign = load(tmp_path, GOOD.replace("2]}\n", "2]}\n    exclude: {mesh: large, ranks: 1}\n"))

    cells = list(campaign.cells("solve"))

    assert [cell.label for cell in cells] == [
        "solve mesh=small steps=900 ranks=1",
        "solve mesh=small steps=900 ranks=2",
        "solve mesh=large steps=40 ranks=2",
    ]
    assert list(map(campaign.timeout_of, cells)) == [900, 900, 40]
    asked = campaign.resources_of(cells[1]).model_dump(exclude_none=True)
    assert asked == {"tasks": 2, "cpus": 2, "memory": "2G", "partition": "short"}


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        *(
            ('solve {mesh} {steps}"', f'solve {text}"', 8, "under `cases`")
            for text in (
                *("{ranks*1000}", "{ranks * 1000}", "-n={2**ranks}", "{ranks-1}", "{ ranks }"),
                *("{ranks:04d}", "{int(steps/ranks)}", "{params.ranks}", "x{rank+1}", "{size*2}"),
            )
        ),
        ("-O{level}", "-O{level+1}", 4, "under `cases`"),
        ('tasks: "{ranks}"', 'tasks: "{ranks*2}"', 12, "under `cases`"),
        ('tasks: "{ranks}"', 'tasks: "{mesh}"', 12, "ranks=1, tasks must be a whole number"),
        ('cpus: "{ranks}"', 'cpus: "{threads}"', 13, "no such parameter"),
        ('timeout: "{steps}"', 'timeout: "-{steps}"', 11, "timeout cannot be '-900'"),
        ("{steps: 40, mesh: large}", "{mesh: large}", 9, "the first has mesh, steps"),
        ("{steps: 40, mesh: large}", "{steps: 900, mesh: small}", 9, "listed twice"),
        ("{ranks: [1, 2]}", "{ranks: [1], mesh: [a]}", 10, "both `cases` and `params`"),
        ("steps: 900", "steps: [1, 2]", 9, "must be one value"),
        ("CC={cc}", "CC={compiler}", 4, "no such parameter"),
        ("level: [2, 3]", "out: [2, 3]", 5, "cannot be a parameter's name"),
        ("[2, 3]", str(list(range(501))), 5, "the limit is 1,000"),
        ("3]}", "3]}\n    exclude: {cc: [gcc, clang]}", 6, "leaves opt no build"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_matrix_is_refused_with_line_and_cause(tmp_path, old, new, line, words):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, GOOD.replace(old, new))

    assert f"campaign.yaml:{line}: " in str(refusal.value)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    "word",
    [
        *("{print $1}", "{steps++}", "{steps+=$2} END {print steps*2}", "{print(steps)}"),
        *("cp x.{mesh,steps}", "${steps%0}", "${steps:-1}", "{1..9}", "a{2}", "{}", "{ mesh; }"),
        *('{"steps": 1}', "{steps: .n}", "print(f'{x*2}')"),
    ],
)
def test_braces_of_other_languages_pass(tmp_path, word):
    campaign = load(tmp_path, GOOD.replace('"solve {mesh} {steps}"', json.dumps(["sh", word])))

    assert filled(campaign.programs["solve"].command[1], {}) == word


VALUES = st.lists(st.text("ab-_ =/é.", max_size=60), min_size=1, max_size=4, unique=True)


@given(VALUES, VALUES)
def test_any_values_give_distinct_valid_names(first, second):
    names = named_points("b", Matrix(params={"x": first, "y": second}))

    assert len(names) == len(first) * len(second)
    assert all(map(is_name, names))


def test_names_are_readable_and_stay_when_values_are_added():
    few = named_points("b", Matrix(params={"flags": ["-O3 -march=native", "-O2", ""]}))
    more = named_points(
        "b", Matrix(params={"flags": ["-O3 -march native", "", "-O3 -march=native"]})
    )

    first, *rest = few
    assert first.startswith("b-O3_march_native_")
    assert rest == ["b-O2", "b-none"]
    assert more[first] == few[first]


@given(st.lists(st.sampled_from(["{", "}", "{a}", "{b}", "x"])).map("".join), st.text("{}ab"))
def test_filling_in_two_steps_gives_the_same(template, value):
    values = {"a": value, "b": "2", **{"x" * n: "3" for n in range(1, 99)}}

    assert filled(partly_filled(template, {"a": value}), values) == filled(template, values)


def test_a_builds_values_reach_its_command_and_env_and_the_same_bytes_run_once(project):
    project.write_app("src/app", 1)
    project.config["builds"] = {
        "opt": {
            "source": "src",
            "command": 'cp app {out}; printf "%s|%s" {flags} "$WORD" > {out}/made',
            "env": {"WORD": "{word}"},
            "cases": [{"word": "{build} $x"}],
            "params": {"flags": ["-O3 -march=native", "$(touch pwned)"]},
        }
    }
    project.add_program("one")

    starts = project.measure()

    made = {path.read_text() for path in project.cli.results.glob("builds/*/out/made")}
    assert made == {"-O3 -march=native|{build} $x", "$(touch pwned)|{build} $x"}
    assert sum(starts.values()) == 3
    rows = project.cli.sql("SELECT params ->> 'flags' AS flags FROM builds ORDER BY position")
    assert [row["flags"] for row in rows] == ["-O3 -march=native", "$(touch pwned)"]


def test_parameters_reach_launcher_stdin_inputs_and_timeout(project):
    del project.config["builds"]["v2"]
    for name in "ab":
        project.write(f"{name}.txt", f"text of {name}\n")
    project.add_program(
        "read",
        ["sh", "-c", 'cat; echo "$FROM"; sleep 0.2'],
        cases=[{"file": "a", "limit": 600}, {"file": "b", "limit": 0.01}],
        launcher="env FROM={file}",
        stdin="{file}.txt",
        inputs="{file}.txt",
        timeout="{limit}",
        repeats=1,
    )

    project.measure()

    first, second = project.cli.sql("FROM cells JOIN runs USING (run_id) ORDER BY params")
    assert (first["status"], second["status"]) == ("ok", "timeout")
    assert (
        project.cli.results / "runs" / first["run_id"] / "stdout"
    ).read_text() == "text of a\na\n"
