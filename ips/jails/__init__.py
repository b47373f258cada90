"""Jails: what counts as a failure, and what follows from too many."""
