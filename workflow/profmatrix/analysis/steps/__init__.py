"""A trace as steps, operators, collectives and idle time. docs/steps.md has the method."""
