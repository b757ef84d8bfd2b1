"""Reading a made-up profile, without a results folder where none is needed."""

import itertools
from collections import defaultdict

import pytest

from profmatrix.campaign.importing import detect_formats
from profmatrix.store.batches import Batch


class Tables(defaultdict):
    def __init__(self, *paths):
        super().__init__(list)
        ((reader, sources),) = detect_formats(paths)[0].items()
        self.format, self.primary = reader.name, reader.primary_metric
        for item in reader.read(sources):
            if isinstance(item, Batch):
                self[item.table] += item.data.to_pylist()
            else:
                self.primary = item.primary_metric or self.primary

    def costs(self, column="self", metric=None):
        sums = defaultdict(int)
        for row in self["costs"]:
            if row["metric"] == (metric or self.primary) and row[column]:
                sums[row["function"]] += row[column]
        return sums

    @property
    def figures(self):
        return {row["metric"]: row["value"] for row in self["measurements"]}

    @property
    def messages(self):
        return "\n".join(row["message"] for row in self["findings"])


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The path of a new file with this text or these bytes; a path comes back as it is."""
    folder, numbers = tmp_path_factory.mktemp("profiles"), itertools.count()

    def save(content):
        if not isinstance(content, str | bytes):
            return content
        path = folder / f"profile{next(numbers)}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def read(saved):
    return lambda *contents: Tables(*map(saved, contents))


@pytest.fixture
def compared(cli, saved):
    """The rows of `compare` for two imported profiles."""

    def compare(before, after):
        cli.load("before", saved(before))
        cli.load("after", saved(after))
        return cli.json("compare", "before", "after")

    return compare
