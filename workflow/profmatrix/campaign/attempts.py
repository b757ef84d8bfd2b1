"""Under the gate, a stored result that is still open is measured again."""

from __future__ import annotations

from dataclasses import replace

from profmatrix.measure.task import Task
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import Run


def next_attempt(folder: ResultsFolder, task: Task, baseline: Run, candidate: Run) -> int | None:
    """None where the pair can stand, by the task's gate and thresholds of today."""
    from profmatrix.measure.settling import Standing
    from profmatrix.measure.stored_figures import stored_figures

    if candidate.paired_with != baseline.run_id:
        return None
    if task.same_output and baseline.stdout_hash != candidate.stdout_hash:
        return None
    figures = [stored_figures(folder, run, task.metrics) for run in (baseline, candidate)]
    then = replace(task, alpha=candidate.alpha, attempt=1)
    standing = Standing(figures[0], figures[1], then, candidate.details.get("stopping", "fixed"))
    attempt = int(candidate.details.get("attempt", 1))
    is_hopeless = task.repeats and attempt == 1 and standing.rounds < standing.rounds_needed()
    return attempt + 1 if standing.open_figures() and not is_hopeless else None
