"""The XDP back end: a program on each interface, and maps that outlive the daemon."""
