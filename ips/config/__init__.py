"""Reads and checks the config."""
