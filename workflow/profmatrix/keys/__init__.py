"""What a build or a run depends on, and whether a stored one still holds."""
