"""The names that rotation gives a log, and the unread end of one that it has compressed."""

import gzip
import os
import re
import stat
import tempfile
import zlib
from typing import BinaryIO

from ips.engine.file_source import FilePosition
from ips.sources.files.content import open_log

UNPACK_MAX_BYTES = 256 * 2**20
_CHUNK_BYTES = 2**20

# Not any number: access-8080.log is another log than access.log.
_ROTATED = re.compile(
    r"(?P<stem>.+?)(\.\d{1,3}|\.old|[-._](\d{4}-?\d\d-?\d\d([-_T]?\d[-_:\d]*)?))(?P<ending>\.[a-z]+)?",
    re.ASCII,
)
_COMPRESSED = (".gz", ".xz", ".bz2", ".zst", ".lz4", ".zip", ".Z")


def is_compressed(path: str) -> bool:
    return path.endswith(_COMPRESSED)


def rotated_from(path: str) -> str | None:
    """app.log, for app.log.1, app.log-20250131, app.1.log or app-2025-01-31.log."""
    folder, name = os.path.split(path)
    match = _ROTATED.fullmatch(name)
    return os.path.join(folder, match["stem"] + (match["ending"] or "")) if match else None


def unpack_unread(path: str, position: FilePosition) -> BinaryIO | None:
    """A nameless file of what follows the position, if the archive holds the log that it is in.

    Raises OSError if it is that log, and cannot be unpacked.
    """
    with open_log(path) as packed, gzip.open(packed) as archive:
        try:
            if not stat.S_ISREG(os.fstat(packed.fileno()).st_mode):
                return None
            head = archive.read(len(position.head))
            if not head or not position.head.startswith(head):
                return None
            if position.end > UNPACK_MAX_BYTES:
                raise _too_large()
            archive.seek(position.end - len(position.tail))
            if not position.tail.startswith(archive.read(len(position.tail))):
                return None
            archive.seek(position.offset)
            return _unpack_rest(archive)
        except (EOFError, zlib.error) as error:
            raise OSError(str(error)) from error


def _unpack_rest(archive: gzip.GzipFile) -> BinaryIO:
    with tempfile.TemporaryFile() as rest:
        while chunk := archive.read(_CHUNK_BYTES):
            if archive.tell() > UNPACK_MAX_BYTES:
                raise _too_large()
            rest.write(chunk)
        rest.flush()
        return open_log(f"/proc/self/fd/{rest.fileno()}")


def _too_large() -> OSError:
    return OSError(f"it unpacks to more than {UNPACK_MAX_BYTES >> 20} MiB")
