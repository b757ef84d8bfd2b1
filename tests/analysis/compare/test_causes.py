"""What kind of slowdown it is."""

import pytest


@pytest.fixture
def wall(made, rounds):
    def compare(before, after, instructions=None, **fields):
        """A side is its wall, user and system time in ms, and its page faults."""
        names = ("wall_ns", "user_ns", "system_ns", "page_faults")
        sides = (
            {
                name: rounds(value * 1e6) if name.endswith("_ns") else [value] * 20
                for name, value in zip(names, side, strict=True)
            }
            for side in (before, after)
        )
        pairs = [made.interleaved(made.timing, *sides, **fields)]
        if instructions:
            pairs.append(tuple(made.counted({"f": n}) for n in (1000, 1000 * instructions)))
        return made.campaign(*pairs)["wall_ns"]

    return compare


@pytest.mark.parametrize(
    ("after", "instructions", "cause", "figure"),
    [
        ((200, 190, 10, 300), 1.8, "more_work", "instructions +80.0%"),
        ((200, 190, 10, 300), 1.05, "slower_work", "instructions +5.0%"),
        ((200, 95, 105, 50_000), 1.01, "system", "page faults 300 to 50,000"),
        ((200, 91, 10, 300), 1.01, "waiting", "system time 10.0 to 10.0 ms"),
        ((200, 190, 10, 300), None, None, "spent in the program"),
    ],
)
def test_the_cause_comes_with_its_figures(wall, after, instructions, cause, figure):
    row = wall((100, 90, 10, 300), after, instructions)
    assert row["cause"] == cause
    assert figure in row["note"]


@pytest.mark.parametrize(("stretch", "load"), [(5, 0), (12, 0.9)])
def test_work_on_a_loaded_machine_is_not_waiting(wall, stretch, load):
    sides = (100 * stretch, 90, 10, 300), (200 * stretch, 190, 10, 300)
    row = wall(*sides, instructions=2, details={"other_load": load})
    assert (row["cause"], row["culprit"]) == ("more_work", "f")


def test_a_program_that_mostly_sleeps_is_waiting_although_its_work_grew_alike(wall):
    assert wall((1000, 9, 1, 300), (2000, 18, 2, 300), instructions=2)["cause"] == "waiting"


def test_only_a_slowdown_has_a_cause(wall):
    assert wall((200, 190, 10, 300), (100, 90, 10, 300), instructions=0.5)["cause"] is None


@pytest.mark.parametrize(("copying", "culprit"), [(160, "resize"), (101, None)])
def test_work_that_rose_is_blamed_for_time_though_the_count_fell(made, rounds, copying, culprit):
    times = ({"wall_ns": rounds(ms * 1e6)} for ms in (100, 130))
    counts = {"look_up": 900, "resize": 100}, {"look_up": 700, "resize": copying}
    rows = made.campaign(made.interleaved(made.timing, *times), tuple(map(made.counted, counts)))
    assert (rows["wall_ns"]["culprit"], rows["Ir"]["culprit"]) == (culprit, "look_up")
