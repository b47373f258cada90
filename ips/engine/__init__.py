"""The C engine's typed Python face. Only modules of this package touch `ffi`."""
