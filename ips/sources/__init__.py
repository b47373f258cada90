"""Finds, opens and follows what jails read."""
