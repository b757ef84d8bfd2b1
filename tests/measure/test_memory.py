"""The peak memory of a program's processes together, and page faults."""

from support import compile_c

# It holds SHARED MiB, and then each of WORKERS children holds 16 MiB more at the same time.
POOL = r"""
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
int B;
int main(void) {
    int ready[2], stop[2];
    char c;
    memset(malloc(SHARED << 20), 1, SHARED << 20);
    if (pipe(ready) || pipe(stop)) return 1;
    if (vfork() == 0) usleep(30000), _exit(0);
    for (int i = 0; i < WORKERS; i++)
        if (fork() == 0) {
            close(stop[1]);
            write(ready[1], memset(malloc(16 << 20), 1, 16 << 20), 1);
            _exit(read(stop[0], &c, 1));
        }
    for (int i = 0; i < WORKERS; i++) read(ready[0], &c, 1);
    usleep(100000);
    close(stop[1]);
    while (wait(0) > 0) {}
}
"""


def compared(project, workers, shared, repeats):
    for build, count in zip(("v1", "v2"), workers, strict=True):
        flags = ["-w", "-fno-builtin", f"-DWORKERS={count}", f"-DSHARED={shared}", f"-DB={build}"]
        compile_c(POOL, project.folder / "out" / build / "pool", *flags)
    project.add_program("pool", "{build}/pool", repeats=repeats)
    project.measure()
    return {row["metric"]: row for row in project.cli.sql("FROM comparisons")}


def test_more_workers_are_a_regression_of_total_memory(project):
    rows = compared(project, (1, 4), shared=32, repeats=8)

    total = rows["peak_total_bytes"]
    assert (total["verdict"], total["gates"], total["paired"]) == ("regressed", True, True)
    assert 48 <= total["baseline"] / 2**20 < 52
    assert 96 <= total["candidate"] / 2**20 < 100
    assert abs(rows["max_rss_bytes"]["ratio"] - 1) < 0.02
    assert rows["page_faults"]["ratio"] > 1
    assert not rows["page_faults"]["gates"]


def test_memory_that_the_warm_up_shows_unchanged_takes_no_more_executions(project):
    total = compared(project, (3, 3), shared=0, repeats=2)["peak_total_bytes"]

    assert (total["verdict"], total["rounds"], total["note"]) == ("unchanged", 1, None)


def test_one_process_has_no_second_row_of_memory_however_its_warm_up_differs(project):
    source = """#include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    int main(void) {
        FILE *log = fopen(getenv("STARTS"), "a");
        long size = (ftell(log) == 1 ? 40 : 20) << 20;
        return fputc(0, log) + !memset(malloc(size), FILL, size);
    }"""
    for fill in (1, 2):
        compile_c(source, project.folder / f"out/v{fill}/one", "-fno-builtin", f"-DFILL={fill}")
    project.add_program("p", "{build}/one")
    project.measure()

    query = "SELECT metric FROM {} WHERE unit = 'bytes' GROUP BY 1 ORDER BY 1"
    stored, judged = (project.cli.sql(query.format(t)) for t in ("measurements", "comparisons"))
    assert [row["metric"] for row in stored] == ["max_rss_bytes", "peak_total_bytes"]
    assert [row["metric"] for row in judged] == ["max_rss_bytes"]


def test_a_programs_own_metric_keeps_a_name_that_time_has_too(project):
    project.add_program("p", "{build}/app 7", metrics={"page_faults": {"regex": r"(\d+)"}})
    project.measure()

    values = project.cli.sql("SELECT DISTINCT value FROM measurements WHERE metric = 'page_faults'")
    assert values == [{"value": 7}]
