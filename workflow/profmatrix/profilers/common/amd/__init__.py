"""What the readers of rocprof's three generations share."""
