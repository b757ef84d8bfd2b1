"""A user's project for tests: small real programs that log each start, and a config."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from support import compile_c

# It logs its start to $STARTS, waits while it is held, and prints its arguments.
LOGGING_PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
const char version[] = "version:0";
int main(int argc, char **argv) {
    FILE *log = fopen(getenv("STARTS"), "a");
    fprintf(log, "%s %s\n", argv[0], argc > 1 ? argv[1] : "");
    fclose(log);
    char hold[4096];
    snprintf(hold, sizeof hold, "%s.hold-%s", getenv("STARTS"), argc > 1 ? argv[1] : "");
    while (access(hold, F_OK) == 0) usleep(20000);
    for (int i = 1; i < argc; i++) printf("[%s]\n", argv[i]);
    return 0;
}
"""


class Project:
    """Builds v1 and v2 in out/, which hold `app` with one byte of difference."""

    def __init__(self, cli, app):
        self.cli, self.folder, self._app = cli, cli.folder, app
        self.log = self.folder / "log" / "starts"
        self.log.parent.mkdir(exist_ok=True)
        self.config = {"builds": {}, "programs": {}, "repeats": 2}
        self.add_build("v1", 1)
        self.add_build("v2", 2)

    def write_app(self, relative, version):
        path = self.folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(self._app.read_bytes().replace(b"version:0", b"version:%d" % version))
        path.chmod(0o755)

    def add_build(self, name, version):
        self.write_app(f"out/{name}/app", version)
        self.config["builds"][name] = {"path": f"out/{name}"}

    def add_program(self, name, command=None, **keys):
        env = {"STARTS": str(self.log), **keys.pop("env", {})}
        self.config["programs"][name] = {
            "command": command or f"{{build}}/app {name}",
            "env": env,
            **keys,
        }

    def write(self, relative, text, executable=False):
        path = self.folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if executable else 0o644)
        return path

    def save(self):
        return self.write("campaign.yaml", json.dumps(self.config, indent=1, ensure_ascii=False))

    def campaign(self, *args, **settings):
        self.save()
        return self.cli("campaign", *args, **settings)

    def measure(self, **request):
        """The campaign's steps without Snakemake's start-up. Returns `starts()`."""
        from profmatrix.campaign.direct import run_directly
        from profmatrix.campaign.request import Request
        from profmatrix.config.loader import load_campaign

        campaign = load_campaign(self.save())
        run_directly(Request(campaign=campaign, results=self.cli.results, **request))
        return self.starts()

    def start_campaign(self, *args):
        """In the background, in a process group of its own."""
        self.save()
        self._started = subprocess.Popen(
            [Path(sys.executable).with_name("profmatrix"), "campaign", *args],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A shell's background job ignores SIGINT, and would hand that down.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        return self._started

    def starts(self):
        """Executions since the last call, by (build folder, first argument)."""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        self.log.unlink(missing_ok=True)
        words = (line.rpartition(" ") for line in lines)
        return Counter((Path(path).parent.name, argument) for path, _, argument in words)

    def hold(self, program):
        """Until the returned file is removed, `program` hangs."""
        return self.write(f"log/starts.hold-{program}", "")

    def await_start(self, program):
        def has_started():
            assert self._started.poll() is None, self._started.communicate()[1]
            return self.log.exists() and f" {program}\n" in self.log.read_text()

        wait_until(has_started)

    def processes(self):
        """Ids of the processes whose command line or working folder is in this project."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                text = (entry / "cmdline").read_bytes() + os.fsencode((entry / "cwd").readlink())
            except OSError:
                continue
            if os.fsencode(self.folder) in text:
                found.append(int(entry.name))
        return found


def programs_in(starts):
    return {program for _, program in starts}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def logging_app(folder):
    return compile_c(LOGGING_PROGRAM, folder / "app")


def git(repository, *args):
    assert shutil.which("git")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", "-C", repository, *identity, "-c", "commit.gpgsign=false", *args]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def new_repository(folder):
    folder.mkdir()
    git(folder, "init", "--initial-branch", "main")
    return folder


def commit(repository, subject, **files):
    for name, text in files.items():
        (repository / name.replace("_", ".")).write_text(text)
    git(repository, "add", "--all")
    git(repository, "commit", "--allow-empty", "--message", subject)
    return git(repository, "rev-parse", "HEAD")
