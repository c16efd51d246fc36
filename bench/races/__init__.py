"""The suites and the harness of compare.py."""
