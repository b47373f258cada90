"""`make demo`: a real attacker is banned, dropped by XDP, and let back in."""
