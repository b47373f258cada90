"""Where the C library is, and its functions as include/fipsring.h declares them."""

import ctypes
from ctypes import c_char_p, c_size_t, c_uint, c_void_p
from functools import cache
from pathlib import Path

LIBRARY_DIR = Path(__file__).resolve().parent
INCLUDE_DIR = LIBRARY_DIR / "include"
SYSLOG_SHIM = LIBRARY_DIR / "libfips_syslog.so"


@cache
def load() -> ctypes.CDLL:
    # These calls keep the GIL. None of them blocks, and so no close can overlap a write.
    library = ctypes.PyDLL(str(LIBRARY_DIR / "libfipsring.so.1"), use_errno=True)
    library.fipsring_open.argtypes = [c_char_p, c_uint]
    library.fipsring_open.restype = c_void_p
    library.fipsring_write.argtypes = [c_void_p, c_char_p, c_size_t]
    library.fipsring_write_failure.argtypes = [c_void_p, c_char_p, c_char_p, c_size_t]
    library.fipsring_close.argtypes = [c_void_p]
    library.fipsring_close.restype = None
    return library
