"""Stands in for nsys, which records no kernel without a GPU. It is as strict as the real one.

Its report is a header and a copy of the export that STAND_IN_EXPORT names.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

HEADER = b"NVIDIA Tegra Profiler Report 1."
VALUES = {
    "--trace": r"(cuda|nvtx|osrt|cublas)(,(cuda|nvtx|osrt|cublas))*",
    "--sample": "none|process-tree",
    "--cpuctxsw": "none|process-tree",
    "--cuda-graph-trace": "node|graph",
    "--capture-range": "cudaProfilerApi|nvtx|none",
    "--capture-range-end": "stop|stop-shutdown|repeat|none",
    "--force-overwrite": "true|false",
    "--type": "sqlite",
    "--output": ".+",
}


def main(verb, *words):
    if verb == "--version":
        print("NVIDIA Nsight Systems version 2025.3.1.0")
        return 0
    options, rest = {}, list(words)
    while rest[0].startswith("-"):
        word = rest.pop(0)
        name, _, value = ("--trace", "", rest.pop(0)) if word == "-t" else word.partition("=")
        if name in options:
            return f"option '{name}' cannot be specified more than once"
        if name not in VALUES or not re.fullmatch(VALUES[name], value):
            return f"unrecognised option '{word}'\n\nusage: nsys profile [<args>] [application]"
        options[name] = value
    if verb == "export":
        Path(options["--output"]).write_bytes(Path(rest[0]).read_bytes().removeprefix(HEADER))
        return 0

    if "%" in options["--output"].replace("%%", ""):
        return "Substitution error"
    Path("asked.json").write_text(json.dumps({**options, "program": rest}))
    status = subprocess.run(rest).returncode
    if export := os.environ.get("STAND_IN_EXPORT"):
        report = Path(options["--output"].replace("%%", "%") + ".nsys-rep")
        report.write_bytes(HEADER + Path(export).read_bytes())
        print(f"Generated:\n\t{report}")
    return status if status >= 0 else 128 - status


sys.exit(main(*sys.argv[1:]))
