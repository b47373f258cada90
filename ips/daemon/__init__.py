"""`ips run`: starts the parts, keeps them in step with the config and the host, and answers."""
