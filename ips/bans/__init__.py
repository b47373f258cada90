"""Bans as the daemon keeps them: the table, its store, and what follows from their events."""
