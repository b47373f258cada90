"""Secrets and certificates: root reads their files, and the daemon makes sense of the bytes."""

import os
import stat
from collections.abc import Callable
from pathlib import Path

from ips.base.errors import ConfigError
from ips.protocol.outputs import ReadNamedFile
from ips.protocol.requests import Root

MAX_FILE_BYTES = 2**20  # four times the bundle of all public authorities
MAX_SECRET_BYTES = 16 * 2**10

ReadFile = Callable[[Path], bytes]  # raises ConfigError


def read_file(path: Path, state_dir: Path) -> bytes:
    """In root. The daemon can write to `state_dir`, so no link there may lead out of it."""
    try:
        # Without O_NONBLOCK, a FIFO would hold up a reload.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise ConfigError(f"{path} is not a regular file")
            opened = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
            if leads_through(path, state_dir) and not opened.is_relative_to(state_dir.resolve()):
                raise ConfigError(f"{path} is a link out of {state_dir}: name the file itself")
            with open(descriptor, "rb", closefd=False) as stream:
                content = stream.read(MAX_FILE_BYTES + 1)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise ConfigError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB")
    return content


def through(root: Root) -> ReadFile:
    return lambda path: root.ask(ReadNamedFile(path))


def leads_through(path: Path, folder: Path) -> bool:
    real = os.path.realpath
    return any(Path(real(step)).is_relative_to(real(folder)) for step in (path, *path.parents))


def secret_lines(read: ReadFile, path: Path) -> str:
    """Empty if there is too much of it."""
    content = read(path)
    try:
        return content.decode("utf-8-sig").strip("\r\n") if len(content) <= MAX_SECRET_BYTES else ""
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8: save it as UTF-8") from None


def secret(read: ReadFile, path: Path) -> str:
    line = secret_lines(read, path)
    if not line or not line.isprintable():
        raise ConfigError(f"{path} must hold one line of at most {MAX_SECRET_BYTES >> 10} KiB")
    return line


def header_token(read: ReadFile, path: Path) -> str:
    if not (token := secret(read, path).strip()).isascii():
        raise ConfigError(f"{path} must hold ASCII")
    return token
