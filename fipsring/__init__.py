"""Writes log records to a FIPS ring."""

from fipsring.handler import RingHandler
from fipsring.library import INCLUDE_DIR, LIBRARY_DIR, SYSLOG_SHIM
from fipsring.writer import RECORD_MAX_BYTES, Writer

__all__ = ["INCLUDE_DIR", "LIBRARY_DIR", "RECORD_MAX_BYTES", "SYSLOG_SHIM", "RingHandler", "Writer"]
