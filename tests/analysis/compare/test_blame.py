"""The culprit is code that the user can change."""

from collections import Counter
from itertools import pairwise

import pytest

from profmatrix.analysis.compare.ownership import Owners, Rank
from profmatrix.store.files import write_json
from profmatrix.store.read_files import ReadFiles

SAMPLE_NS = 10**5
LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"
LIBZ = "/usr/lib/x86_64-linux-gnu/libz.so.1.2.13"


def profile(made, paths, modules, sampled=False, **fields):
    """`paths` is {"main resize memmove": (own cost, calls)}; other functions are in modules[""]."""
    own, spent, calls = Counter(), Counter(), Counter()
    for path, (cost, count) in paths.items():
        frames = path.split()
        own.update({**dict.fromkeys(frames, 0), frames[-1]: cost})
        spent.update(dict.fromkeys(pairwise(frames), cost))
        calls[tuple(frames[-2:])] += count
    common = {"metric": "clock" if sampled else "Ir", "unit": "ns" if sampled else "count"}
    costs = [
        {**common, "function": name, "module": modules.get(name, modules.get("")), "self": cost}
        | ({"self": cost * SAMPLE_NS, "samples": cost} if sampled else {})
        for name, cost in own.items()
    ]
    if sampled:
        stacks = [
            {"metric": "clock", "frames": path.split(), "value": cost * SAMPLE_NS, "samples": cost}
            for path, (cost, _) in paths.items()
            if cost
        ]
        return made.run("sampler", "clock", {"costs": costs, "stacks": stacks}, **fields)
    edges = [
        {"metric": "Ir", "caller": a, "callee": b, "inclusive": cost, "calls": calls[a, b] or 1}
        for (a, b), cost in spent.items()
    ]
    total = {**common, "round": 0, "value": own.total(), "exact": True}
    tables = {"costs": costs, "call_edges": edges, "measurements": [total]}
    return made.run("callgrind", "Ir", tables, **fields)


@pytest.fixture
def blamed(made):
    def compare(before, changes, modules=None, later_modules=None, sampled=False):
        modules = {"": "/work/a/app", **(modules or {})}
        later_modules = {**modules, "": "/work/b/app", **(later_modules or {})}
        sides = (before, modules), (before | changes, later_modules)
        rows = made.campaign(tuple(profile(made, *side, sampled) for side in sides))
        return rows["clock" if sampled else "Ir"]

    return compare


@pytest.mark.parametrize("sampled", [False, True])
def test_a_librarys_cost_belongs_to_the_caller_whose_share_grew(blamed, sampled):
    before = {
        "main copy memmove": (9000, 5),
        "main insert resize memmove": (100, 5),
        "main insert resize free _int_free": (50, 5),
        "main parse": (2000, 1),
    }
    grown = {"main insert resize memmove": (5000, 5), "main parse": (2900, 1)}
    in_libc = dict.fromkeys(("memmove", "free", "_int_free"), LIBC)
    row = blamed(before, grown, in_libc, sampled=sampled)
    assert (row["culprit"], row["culprit_path"]) == ("resize", ["main", "insert", "resize"])
    assert row["culprit_share"] == pytest.approx(4900 / 5800, abs=0.001)
    assert "through memmove in libc.so.6" in row["note"]


@pytest.mark.parametrize(
    ("earlier", "later", "culprit"),
    [
        (LIBZ, LIBZ, "pack"),
        (LIBZ.replace("13", "11"), LIBZ, "deflate"),
        ("/work/a/libz.so", "/work/b/libz.so", "deflate"),
        ("/work/vendor/libz.so", "/work/vendor/libz.so", "pack"),
    ],
)
def test_a_library_that_differs_is_the_culprit(blamed, earlier, later, culprit):
    before = {"main pack deflate": (1000, 1), "main pack deflate memcpy": (10, 1)}
    modules = {"deflate": earlier, "memcpy": LIBC}
    row = blamed(before, {"main pack deflate memcpy": (900, 1)}, modules, {"deflate": later})
    assert row["culprit"] == culprit


@pytest.mark.parametrize(("digest", "culprit"), [("old", "pack"), ("new", "deflate")])
def test_what_the_runs_read_tells_whether_a_library_was_replaced(made, digest, culprit):
    def run(build, digest, cost):
        write_json(made.folder.reads / f"{build}.json", [["file", LIBZ, digest]])
        reads = {"sets": [build], "build": f"/work/{build}", "config": "/work"}
        modules = {"": f"/work/{build}/app", "deflate": LIBZ}
        return profile(made, {"main pack deflate": (cost, 1)}, modules, reads=reads)

    assert made.campaign((run("a", "old", 100), run("b", digest, 300)))["Ir"]["culprit"] == culprit


def test_a_library_without_symbols_has_its_functions_told_apart(blamed):
    before = {"_start 0x10 main fill 0x20": (100, 1), "_start 0x10 main other": (90_000, 1)}
    grown = {"_start 0x10 main fill 0x20": (9000, 1), "_start 0x10 main other": (91_000, 1)}
    row = blamed(before, grown, dict.fromkeys(("0x10", "0x20"), LIBC))
    assert (row["culprit"], row["culprit_path"]) == ("fill", ["main", "fill"])


def test_a_projects_wrapper_of_the_allocator_is_seen_through(blamed):
    before = {f"main {name} xrealloc": (100, 10) for name in ("resize", "intern", "push")}
    before |= {f"{path} realloc": (1000, 10) for path in before}
    row = blamed(before, {"main resize xrealloc realloc": (5000, 10)}, {"realloc": LIBC})
    assert row["culprit"] == "resize"


def test_a_callback_answers_for_itself(blamed):
    before = {"main order qsort": (500, 1), "main order qsort compare": (500, 90)}
    row = blamed(before, {"main order qsort compare": (4000, 90)}, {"qsort": LIBC})
    assert (row["culprit"], row["culprit_path"]) == (
        "compare",
        ["main", "order", "qsort", "compare"],
    )


def test_a_shared_interpreter_is_no_culprit(blamed):
    python = {"": "/usr/bin/python3.11", "free": LIBC}
    before = {
        "main _PyEval_EvalFrameDefault": (900, 1),
        "main _PyEval_EvalFrameDefault free": (9, 1),
    }
    row = blamed(before, {"main _PyEval_EvalFrameDefault": (2000, 1)}, python, python)
    assert row["culprit"] is None
    assert "interpreter" in row["note"]


def test_a_stack_that_ends_in_the_library_says_so(blamed):
    before = {"main work": (3000, 0), "memmove": (100, 0)}
    row = blamed(before, {"memmove": (3000, 0)}, {"memmove": LIBC}, sampled=True)
    assert row["culprit"] == "memmove"
    assert "does not show who calls it" in row["note"]


def steps(times):
    paths = {f"main solve retry step {leaf}": (1000 * times, 10 * times) for leaf in "abcd"}
    return paths | {"main solve retry step": (50 * times, 10 * times), "main solve retry": (9, 10)}


@pytest.mark.parametrize(("sampled", "culprit"), [(False, "retry"), (True, "step")])
def test_the_caller_of_many_functions_that_grew_is_named(blamed, sampled, culprit):
    """Samples count no calls, so they cannot see past the caller of all four."""
    before = steps(1) | {"main load": (5000, 1), "main load a": (700, 7)}
    row = blamed(before, steps(3), sampled=sampled)
    assert (row["culprit"], row["culprit_path"][:3]) == (culprit, ["main", "solve", "retry"])
    assert row["culprit_share"] == pytest.approx(1, abs=0.01)
    assert sampled or "step from 10 to 30" in row["note"]


def test_more_calls_count_although_each_does_more_too(blamed):
    def paths(lookups, letters):
        return {
            "main resolve": (100, 1),
            "main resolve lookup": (10 * lookups, lookups),
            "main resolve lookup hash": (20 * letters, lookups),
            "main resolve lookup hash decode": (20 * letters, letters),
        }

    assert blamed(paths(10, 10), paths(3000, 900_000))["culprit"] == "resolve"


def test_one_function_that_is_called_more_stays_the_culprit(blamed):
    before = {"main each hash": (1000, 10), "main once hash": (5000, 1), "main each": (10, 1)}
    row = blamed(before, {"main each hash": (4000, 40)})
    assert (row["culprit"], row["culprit_path"]) == ("hash", ["main", "each", "hash"])


def test_a_new_function_answers_for_the_old_ones_that_it_calls(blamed):
    before = {"main a": (1000, 1), "main b": (1000, 1)}
    added = {"main check": (10, 1), "main check a": (3000, 3), "main check b": (3000, 3)}
    assert blamed(before, added)["culprit"] == "check"


APP, PYTHON = "/work/{}/app", "/opt/{}/lib/python3.11"


@pytest.mark.parametrize(
    ("name", "module", "is_users"),
    [
        ("void std::vector<Row>::_M_realloc_insert<Row const&>(Row const&)", APP, False),
        ("std::ostream& std::operator<< <char>(std::ostream&, char const*)", APP, False),
        ("std::vector<int, std::allocator<int> > app::sorted<int>(std::vector<int>)", APP, True),
        ("std::ostream& operator<< <int>(std::ostream&, Row<int> const&)", APP, True),
        ("core::Engine::run()", APP, True),
        ("operator new(unsigned long)", APP, False),
        ("alloc::raw_vec::finish_grow", APP, False),
        ("std::io::stdio::_print", APP, False),
        (
            "std::sys::alloc::unix::<impl core::alloc::GlobalAlloc for std::System>::alloc",
            APP,
            False,
        ),
        ("<alloc::vec::Vec<T,A> as core::clone::Clone>::clone", APP, False),
        ("<T as alloc::string::ToString>::to_string", APP, False),
        ("<app::Row as core::clone::Clone>::clone", APP, True),
        ("<alloc::vec::Vec<u8> as app::Sink>::put", APP, True),
        ("runtime.mallocgc", APP, False),
        ("encoding/json.(*decodeState).object", APP, False),
        ("main.(*Store).Put", APP, True),
        ("example.com/app/sort.Rows", APP, True),
        ("java.util.HashMap.resize", "", False),
        ("int java.lang.String.hashCode()", "/tmp/perf-{}.map", False),
        ("Ljava/util/ArrayList;::grow", "/tmp/perf-{}.map", False),
        ("void app.Store.put(java.lang.String)", "/tmp/perf-{}.map", True),
        ("__memmove_avx_unaligned_erms", "", False),
        ("_int_free", APP, False),
        ("free_rows", APP, True),
        ("<built-in method builtins.sorted>", "~", False),
        ("deepcopy", f"{PYTHON}/copy.py", False),
        ("deepcopy", f"{PYTHON}/site-packages/app/copy.py", True),
        ("readFileSync", "node:fs", False),
    ],
)
def test_a_languages_own_library_is_known_wherever_it_lies(name, module, is_users):
    sides = [module.format(side) for side in "ab"]
    modules = tuple({each, APP.format(side)} for each, side in zip(sides, "ab", strict=True))
    rank = Owners(modules, (ReadFiles(), ReadFiles())).rank(name, *sides)
    assert rank == Rank.OWN if is_users else rank <= Rank.INSTALLED


def test_a_gain_below_the_culprit_does_not_hide_its_path(blamed):
    def side(own, below, at_start):
        return {
            "main work grow": (own, 9),
            "main work grow rehash": (below, 9),
            "main start grow": (at_start, 1),
            "main other": (20_000 + (own > 1000) * 1500, 1),
        }

    row = blamed(side(1000, 5000, 10), side(4000, 1900, 20), {})
    assert row["culprit_path"] == ["main", "work", "grow"]
