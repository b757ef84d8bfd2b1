"""The steps of a comparison; analysis/comparisons.py runs them. docs/verdicts.md has the method."""
