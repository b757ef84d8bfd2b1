"""The metrics that several tools produce."""

from profmatrix.store.metrics import EVENTS, HOST_TIME, Metric, Noise

# The kernel splits CPU time into user and system time by sampling, at 250 Hz as a rule.
_TICKED = Noise((1.5, 10e6), (1.25, 4e6), floor=4e6)
# Instructions do not drift with the machine, but threads that spin add some.
INSTRUCTIONS = Noise((1.1, 0), (1.02, 0))

PROCESS_TIMES = (
    Metric("wall_ns", "ns", "wall time", "less", True, HOST_TIME, "max", role="wall", place=0),
    Metric("user_ns", "ns", "user time", noise=_TICKED, role="user"),
    Metric("system_ns", "ns", "system time", noise=_TICKED, role="system"),
)
CPU_EVENTS = (
    Metric("instructions", noise=INSTRUCTIONS, role="work"),
    Metric("instructions:*", noise=INSTRUCTIONS, role="work"),
)
CALLS = Metric("calls", "count", noise=EVENTS, role="calls")
# What a profile's functions add up to: CPU time or elapsed time, as its tool counts.
PROFILE_TIME = Metric("profile_ns", "ns", "profiled time", noise=HOST_TIME)
