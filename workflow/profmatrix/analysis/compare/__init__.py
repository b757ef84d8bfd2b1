"""The steps of a comparison; table.py runs them. docs/verdicts.md has the method."""
