"""Reading a config: refusals with file, line and cause, and values as typed."""

import codecs
import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.config.loader import load_campaign
from profmatrix.config.placeholders import filled_for_shell
from profmatrix.config.schema import json_schema
from profmatrix.errors import InputError
from support import ROOT

GOOD = """\
builds:
  v1: {path: .}
programs:
  sort:
    command: "sort {n}"
    params: {n: [1, 2]}
profilers: [time]
"""
HUGE = "{" + ", ".join(f"{name}: {list(range(100))}" for name in "nabcde") + "}"


def load(folder, content):
    path = folder / "campaign.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_campaign(path)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("command:", "comand:", 5, "Did you mean command?"),
        ("profilers: [time]", "repeats: many", 7, "repeats must be a whole number"),
        ("profilers: [time]", "threshold: 5", 7, "0.02 or 2%"),
        ("profilers: [time]", "threshold: 0,05", 7, "decimal point"),
        ("profilers: [time]", "builds: {}", 7, "duplicate key 'builds'; it is on line 1"),
        ("[time]", "[time, calgrind]", 7, "Did you mean callgrind?"),
        ("[time]", "{callgrind: {paused: true}}", 7, "callgrind has no option 'paused'"),
        ("[time]", "[atp]", 7, "can be imported, but not recorded"),
        ("{n}", "{size}", 5, "uses {size}"),
        ('"sort {n}"', "{build}/sort", 5, "Put quotes around"),
        ("sort {n}", "sort {n} > out", 5, "no shell runs it"),
        ("sort {n}", "sort '{n}", 5, "no closing quotation"),
        ("[1, 2]", "[]", 6, "is empty"),
        ("[1, 2]", "[1, 1]", 6, "one value twice"),
        ("{n: [1, 2]}", HUGE, 6, "the limit is 100,000"),
        ("[1, 2]}", "[1, 2]}\n    exclude: [{n: 3}]", 7, "which no cell has"),
        ("{path: .}", "{path: nowhere}", 2, "nowhere does not exist"),
        ("{path: .}", "{path: ., git: .}", 2, "exactly one of"),
        ("{path: .}", "{source: .}", 2, "needs a command"),
        ("{path: .}", "{git: .}", 2, "not a git repository"),
        ("v1:", "../v1:", 2, "cannot be a name"),
        ("  v1", "\tv1", 2, "not tabs"),
        ("profilers: [time]", "baseline: v9", 7, "not one of the builds"),
        ("profilers: [time]", "name: &a [*a]", 7, "holds itself"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_config_is_refused_with_line_and_cause(tmp_path, old, new, line, words):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, GOOD.replace(old, new))

    assert f"campaign.yaml:{line}: " in str(refusal.value)
    assert words in str(refusal.value)


def test_a_missing_executable_is_refused_before_anything_is_measured(project):
    project.add_program("fine")
    project.add_program("lost", "{build}/lost")

    errors = project.campaign(status=2).stderr

    assert errors.startswith("campaign.yaml:")
    assert "in build v1" in errors
    assert "lost is missing" in errors
    assert not project.starts()


@pytest.mark.parametrize(
    "variant",
    [
        codecs.BOM_UTF8 + GOOD.encode(),
        GOOD.replace("\n", "\r\n"),
        GOOD.encode("utf-16"),
        GOOD.replace("[time]", "[Time]"),
        GOOD.replace("[time]", "time"),
        GOOD.replace("[time]", "{time: }").rstrip(),
        "---\n" + GOOD + "imports:\n",
    ],
)
def test_ordinary_variants_read_like_the_clean_file(tmp_path, variant):
    ignored = {"programs": {"sort": {"lines"}}}
    clean = load(tmp_path, GOOD).model_dump(exclude=ignored)

    assert load(tmp_path, variant).model_dump(exclude=ignored) == clean


def test_exclude_drops_cells(tmp_path):
    text = GOOD.replace("{n: [1, 2]}", "{n: [1, 2], m: [a, b]}\n    exclude: [{n: 1, m: b}]")

    cells = [cell.label for cell in load(tmp_path, text).cells("sort")]

    assert cells == ["sort n=1 m=a", "sort n=2 m=a", "sort n=2 m=b"]


def test_odd_values_and_paths_reach_the_program_as_typed(project):
    surprises = ["3.10", "no", "010", "1e6", "null", "~", "0x1F", "1_000", "2020-01-01"]
    awkward = ["two words", 'it\'s "x"', "$(touch pwned)", "{n} {{", "größe ✓", "a\\b", "*", ""]
    folder = "odd $(touch pwned) 'x' {y} é"
    project.write_app(f"{folder}/app", 1)
    project.write(
        f"{folder}/the config.yaml",
        f"""
        builds: {{v1: {{path: .}}, v2: {{source: ., command: "cp app {{out}}"}}}}
        programs:
          echo:
            command: "{{build}}/app {{value}}"
            prepare: printf %s {{value}} > {{tmp}}/value
            params: {{value: [{", ".join(surprises + [json.dumps(text) for text in awkward])}]}}
            env: {{STARTS: {project.log}}}
        repeats: 1
        """,
    )
    results = project.folder / folder / "results {here}"

    project.cli("campaign", f"{folder}/the config.yaml", "--results", results)

    printed = {path.read_text() for path in results.glob("runs/*/stdout")}
    assert printed == {f"[{value}]\n" for value in surprises + awkward}
    assert not list(project.folder.rglob("pwned"))


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0")), st.sampled_from(["", *"'\""])
)
def test_a_value_stays_one_word_in_a_shell(value, quote):
    script = filled_for_shell(f"printf '<%s>' {quote}x{{v}}{quote}", {"v": value})

    assert subprocess.check_output(["sh", "-c", script]).decode() == f"<x{value}>"


@given(
    st.integers(0, len(GOOD)), st.integers(0, 8), st.text("{}[]:,-&*!|>'\"#%@ \n\ta1é", max_size=6)
)
def test_any_damage_gives_a_campaign_or_a_refusal_with_a_line(tmp_path_factory, at, cut, text):
    try:
        campaign = load(tmp_path_factory.getbasetemp(), GOOD[:at] + text + GOOD[at + cut :])
    except InputError as refusal:
        assert refusal.path and isinstance(refusal.place, int)
    else:
        assert campaign.builds


def test_the_schema_file_is_current():
    written = (ROOT / "config/campaign.schema.json").read_text()

    assert written == json_schema(), "write it with: python -m profmatrix.config.schema"


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/**/*.yaml")), ids=lambda p: p.parent.name)
def test_the_shipped_configs_load(path):
    assert load_campaign(path).programs
