"""The plan and its batches; also `run`, `import` and `bisect`, which enter further down."""
