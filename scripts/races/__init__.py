"""The problems and the peers of scripts/benchmark.py."""
