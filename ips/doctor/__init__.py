"""`ips doctor`: looks at the host, the config and the daemon, and changes nothing."""
