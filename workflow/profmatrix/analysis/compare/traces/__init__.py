"""What comparing two traces takes beyond their kernel time. docs/steps.md has the method."""
