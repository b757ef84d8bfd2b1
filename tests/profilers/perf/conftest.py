import platform
from pathlib import Path

import pytest

from support import compile_c

HERE = Path(__file__).parent


@pytest.fixture
def sample():
    return lambda name: (HERE / "fixtures" / name).read_text()


@pytest.fixture
def read(tmp_path):
    """A text's rows by table, with the reader that claimed it under "reader"."""
    from profmatrix.campaign.importing import detect_formats
    from profmatrix.store.batches import Batch

    def tables_of(text):
        path = text if isinstance(text, Path) else tmp_path / "input.txt"
        if path is not text:
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        ((reader, sources),) = detect_formats([path])[0].items()
        tables = {"reader": reader.name, "findings": [], "facts": {}}
        for item in reader.read(sources):
            if isinstance(item, Batch):
                tables.setdefault(item.table, []).extend(item.data.to_pylist())
            else:
                tables["facts"] |= vars(item)
        return tables

    return tables_of


@pytest.fixture(scope="session")
def build_work(tmp_path_factory):
    def build(*flags):
        output = tmp_path_factory.mktemp("work") / "work"
        # Some distributions' default, -fcf-protection, hides calls from ltrace.
        classic_plt = ["-fcf-protection=none"] if platform.machine() == "x86_64" else []
        return compile_c(HERE / "programs/work.c", output, "-pthread", *classic_plt, *flags)

    return build


@pytest.fixture(scope="session")
def work(build_work):
    return build_work("-O0", "-fno-omit-frame-pointer")
