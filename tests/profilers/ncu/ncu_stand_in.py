"""Stands in for ncu, which profiles nothing without a GPU. Its report names the pages beside this.

Like the real one, it refuses an unknown or repeated option, and writes its messages to the log.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

KNOWN = """--set --target-processes --kernel-name --launch-count --launch-skip --profile-from-start
    --force-overwrite --export --log-file --metrics"""


def main(*words):
    if words == ("--version",):
        print("Version 2026.1.0.0")
        return 0
    if words[0] == "-i":
        pages = Path(Path(words[1]).read_bytes().removeprefix(b"NVR\0").decode())
        if not pages.is_dir():
            print("==ERROR== Failed to load report file.")
            return 1
        print((pages / f"{words[4]}.csv").read_text(), end="")
        return 0
    options, program = {}, list(words)
    while program[0].startswith("-"):
        name, _, value = program.pop(0).partition("=")
        if name in options or name not in KNOWN.split():
            print(f"==ERROR== unrecognised option '{name}'.")
            return 1
        options[name] = value.replace("%%", "%")
    Path("asked.json").write_text(json.dumps(options))
    status, said = subprocess.run(program).returncode, os.environ.get("STAND_IN_ERROR")
    if not said:
        pages = os.environ["STAND_IN_PAGES"].encode()
        Path(options["--export"] + ".ncu-rep").write_bytes(b"NVR\0" + pages)
        said = f"The application returned an error code ({status})." if status else ""
    Path(options["--log-file"]).write_text(said and f"==ERROR== {said}\n")
    return status or int(bool(said))


sys.exit(main(*sys.argv[1:]))
