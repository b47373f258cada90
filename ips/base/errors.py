"""Errors that reach the operator as one message, which says what, where, and what to do next."""


class IpsError(Exception):
    """Something failed or was refused."""

    exit_status = 1


class ConfigError(IpsError):
    """The config, or the way a command was called, is wrong."""

    exit_status = 2


def describe(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    where = f"{error.filename}: " if error.filename else ""
    return f"{where}{error.strerror or error}"
