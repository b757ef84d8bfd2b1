"""The scripts in ../shared/cases, each of which exits 0 when the product does the right thing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import SHARED

PATTERNS = ["faults/*.sh", "reports/*/check.sh"]
SCRIPTS = sorted(path for pattern in PATTERNS for path in (SHARED / "cases").glob(pattern))


@pytest.mark.skipif(not SCRIPTS, reason="../shared/cases is not beside this checkout")
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_case_gives_the_right_result(script):
    env = {**os.environ, "PM": str(Path(sys.executable).with_name("profmatrix"))}
    ended = subprocess.run(["bash", script], env=env, capture_output=True, text=True, timeout=600)

    assert ended.returncode == 0, ended.stdout + ended.stderr
