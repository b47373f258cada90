"""The parts of `ips scan` around the engine: reading files, and reporting on them."""
