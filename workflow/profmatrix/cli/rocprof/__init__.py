"""The stand-in for ck-rocprof."""
