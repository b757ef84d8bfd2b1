"""Each call of an operator, with the device time that it launched and the module around it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from profmatrix.analysis.steps.activity import is_in_loader
from profmatrix.analysis.steps.flops import flops_of
from profmatrix.analysis.steps.intervals import (
    NONE,
    Mask,
    Nesting,
    Numbers,
    grouped,
    looked_up,
    order_by,
)
from profmatrix.analysis.steps.trace import Role, Trace
from profmatrix.store.database import Row

SHAPE = ("shapes", "types", "strides", "scalars")


class Calls(NamedTuple):
    rows: Numbers
    names: Numbers
    times: Numbers
    is_compute: Mask  # and not only copies, collectives or a data loader's work


def operator_calls(trace: Trace) -> Calls:
    """Without kernels, a call's time is its own on the host, less that of those within it."""
    operators = trace.rows(Role.OPERATOR)
    if not trace.has_kernels:
        threads = [_nesting(trace, operators[p]) for p in trace.by_lane(operators).values()]
        rows = np.concatenate([operators[:0], *(thread.rows for thread in threads)])
        times = np.concatenate([operators[:0], *(thread.own_times() for thread in threads)])
        return Calls(rows, trace.names(rows), times, ~is_in_loader(trace, rows))

    work = trace.work
    launches = trace.launches[work]
    callers = np.where(launches == NONE, work, launches)
    owners, _ = _enclosing(trace, operators, callers)
    # XLA names the operator on the kernel. Where nothing does, the launch call stands for it.
    names = np.where(launches == NONE, NONE, trace.names(callers))
    names = trace.labels.renamed(trace.label[work], "operator", names)
    has_operators = len(operators) > 0 or (names != trace.names(callers))[names != NONE].any()
    names = np.where(owners == NONE, names, trace.names(owners))
    owners = np.where(owners == NONE, callers, owners)
    kept = (names != NONE) & has_operators
    return _united(trace, work[kept], owners[kept], names[kept])


def _united(trace: Trace, work: Numbers, owners: Numbers, names: Numbers) -> Calls:
    """The time in which any of each owner's work lasts.

    With starts and ends sorted on their own, the n-th end adds what lies past the end before it.
    """
    starts, ends = trace.start[work], trace.end[work]
    calls = owners * (names.max(initial=0) + 1) + names
    order, ends = order_by(calls, starts), ends[order_by(calls, ends)]
    starts, is_first = starts[order], np.diff(calls[order], prepend=NONE) != 0
    starts[1:] = np.maximum(starts[1:], ends[:-1] * ~is_first[1:])
    firsts = np.flatnonzero(is_first)
    times = np.add.reduceat(ends - starts, firsts)
    is_compute = np.logical_or.reduceat(trace.role[work[order]] == Role.KERNEL, firsts)
    return Calls(owners[order[firsts]], names[order[firsts]], times, is_compute)


def _nesting(trace: Trace, rows: Numbers) -> Nesting:
    return Nesting(rows, trace.start, trace.end)


def _enclosing(trace: Trace, ranges: Numbers, rows: Numbers) -> tuple[Numbers, list[Nesting]]:
    """The innermost of `ranges` around each row on its thread, and those threads' nestings."""
    found, nestings, threads = np.full(len(rows), NONE), [], trace.by_lane(ranges)
    for lane, places in trace.by_lane(rows).items():
        if lane in threads:
            nestings.append(nesting := _nesting(trace, ranges[threads[lane]]))
            # A call's middle, since clocks of whole microseconds blur its ends.
            middles = trace.start[rows[places]] + trace.lengths(rows[places]) // 2
            found[places] = looked_up(nesting.rows, nesting.innermost(middles))
    return found, nestings


def _module_paths(trace: Trace, rows: Numbers) -> tuple[Numbers, list[str]]:
    """For each row, its place among the distinct paths of modules, or NONE."""
    modules, nestings = _enclosing(trace, trace.rows(Role.MODULE), rows)
    paths: list[str] = []
    path_of = np.full(len(trace.label) + 1, NONE)
    for nesting in nestings:
        is_due = nesting.parents == NONE
        while len(level := np.flatnonzero(is_due)):
            outer = path_of[looked_up(nesting.rows, nesting.parents[level])] + 1
            width = len(trace.labels.names)
            keys, places = np.unique(
                outer * width + trace.names(nesting.rows[level]), return_inverse=True
            )
            path_of[nesting.rows[level]] = len(paths) + places
            for parent, name in (divmod(key, width) for key in keys.tolist()):
                own = trace.labels.names[name].removeprefix("nn.Module: ")
                paths.append(f"{paths[parent - 1]}/{own}" if parent else own)
            is_due = np.append(is_due, False)[nesting.parents]
    return path_of[modules], paths


def operator_rows(trace: Trace, calls: Calls) -> Iterator[Row]:
    """The rows of operator_summaries."""
    modules, paths = _module_paths(trace, calls.rows)
    labels = np.where(trace.role[calls.rows] == Role.OPERATOR, trace.label[calls.rows], NONE)
    keys, sums = grouped([labels, calls.names, modules], np.ones_like(labels), calls.times)
    shape: Row = {}
    last_label, flops = NONE, None
    for label, name, module, count, total in zip(*(a.tolist() for a in keys + sums), strict=True):
        if label != last_label:
            last_label, given = label, trace.labels.attributes(label)
            shape = {key: json.dumps(given[key]) for key in SHAPE if key in given}
            flops = flops_of(trace.labels.names[name], given.get("shapes"))
        yield {
            "name": trace.labels.names[name],
            **shape,
            "module_path": None if module == NONE else paths[module],
            "calls": count,
            "total_ns": total,
            "flops": flops and flops * count,
        }
