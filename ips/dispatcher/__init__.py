"""The process that drives a GPU for one jail, through OpenCL.

A driver needs far more of the system than the daemon's sandbox allows, and may crash or hang. So it
is loaded here, where it can take nothing else down.
"""
