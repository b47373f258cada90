"""What this machine looks like: its interfaces, and the addresses that it must not ban."""
