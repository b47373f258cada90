"""fips-ips. The command line is the interface: nothing in this package is a public Python API."""
