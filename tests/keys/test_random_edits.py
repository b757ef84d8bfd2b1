"""Random edits to a small project: exactly the cells that they touch are executed again."""

import random

import pytest

from projects import programs_in

FILES = [f"data/{name}" for name in ("a", "b", "c", "d", "unread")] + ["pool/x", "pool/y"]
# What each program runs, and the files that decide what it does.
PROGRAMS = {
    "direct": ("cat data/a", ["data/a"]),
    "child": ("sh -c 'cat data/a data/b'", ["data/a", "data/b"]),
    "probe": ("test -f data/c && cat data/c", ["data/c"]),
    "listing": ("cat pool/*", ["pool/x", "pool/y"]),
    "writer": ("cat data/d >made/copy; cat made/copy", ["data/d"]),
    "built": ("cat $1/kernel", ["out/v2/kernel"]),
    "idle": ("true", []),
}


@pytest.mark.parametrize("seed", range(3))
def test_exactly_the_affected_cells_rerun(project, seed):
    chance = random.Random(seed)
    project.config["repeats"] = 1
    for folder in ("data", "pool", "made"):
        (project.folder / folder).mkdir()
    for name, (script, _) in PROGRAMS.items():
        project.add_program(name, ["sh", "-c", f"{script}; exec $1/app {name}", "sh", "{build}"])
    contents, seen = {}, set()

    for _ in range(14):
        states = {(name, *map(contents.get, files)) for name, (_, files) in PROGRAMS.items()}
        assert programs_in(project.measure()) == {name for name, *_ in states - seen}, contents
        seen |= states

        for name in chance.sample([*FILES, "out/v2/kernel"], chance.randint(0, 2)):
            contents[name] = chance.choice(["1", "2", "3", None])
            (project.folder / name).unlink(missing_ok=True)
            if contents[name]:
                project.write(name, contents[name])
