"""Writes log records to a FIPS ring."""
