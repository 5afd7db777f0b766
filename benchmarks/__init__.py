"""Benchmarks of cogarch, compared with Soar if it is installed: `python -m benchmarks`."""
