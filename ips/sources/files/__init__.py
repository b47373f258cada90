"""Follows log files through rotation and restarts. The engine reads them; this decides which."""
