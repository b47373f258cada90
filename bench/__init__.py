"""Benchmarks: each is a module with a `measure()` that yields `Result`s."""
