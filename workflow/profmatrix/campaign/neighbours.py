"""Along `revs`, neighbouring commits are timed against each other where a step is suspected.

Each commit's rounds with the baseline end once they differ from it, long before they could tell
it from the commit before.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence

from profmatrix.config.model import Campaign
from profmatrix.measure.stored_figures import stored_figures
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import read_run

_SUSPICION_ALPHA = 0.1
_LARGEST_UNSEEN_STEP = 0.05


def neighbours(campaign: Campaign, built: Collection[str]) -> Iterator[tuple[str, str]]:
    """Commits that did not build are passed over. The baseline is paired with all anyway."""
    series = {name: campaign.builds[name].series for name in built}
    for first, second in itertools.pairwise(series):
        is_series = series[first] and series[first] == series[second]
        if is_series and campaign.baseline not in (first, second):
            yield first, second


def is_step_suspected(folder: ResultsFolder, levels: Sequence[str], threshold: float) -> bool:
    """`levels` are the runs of the baseline and the first commit, and of it and the second.

    Commits that were timed alone, as the baseline did not build, have their own run twice.
    """
    from profmatrix.stats.paired import paired_estimate

    runs = [read_run(folder, run_id) for run_id in levels]
    if any(run.status != "ok" for run in runs) or levels[1] == levels[3]:
        return False
    if levels[0] == levels[1] or levels[2] == levels[3]:
        return levels[0] == levels[1] and levels[2] == levels[3]
    times = [next(iter(stored_figures(folder, run, {}).values()), []) for run in runs]
    if not all(times):
        return True
    first, second = (paired_estimate(a, b, _SUSPICION_ALPHA) for a, b in (times[:2], times[2:]))
    if not (
        first.ratio and first.low and first.high and second.ratio and second.low and second.high
    ):
        return True
    step = abs(math.log(second.ratio / first.ratio))
    reach = math.log(max(second.high / first.low, first.high / second.low))
    return step > threshold / 2 or reach > max(threshold, _LARGEST_UNSEEN_STEP)
