"""The results of benchmark suites: a module for each harness."""
