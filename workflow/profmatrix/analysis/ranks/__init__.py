"""How a run's cost is spread over its ranks. docs/ranks.md has the method."""
