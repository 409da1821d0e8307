"""Measurements of accuracy and speed. Each module is one command: `python -m benchmarks.NAME`."""
