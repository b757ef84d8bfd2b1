"""What the profilers share: their base classes, delimited text, SQLite, symbols, call trees."""
