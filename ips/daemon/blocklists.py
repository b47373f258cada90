"""The blocklist files in force, and whether they have changed since."""

from dataclasses import dataclass

from ips.config.model import Blocklist as BlocklistFile
from ips.firewall.blocklist import Blocklist, load_blocklist

FileStates = tuple[tuple[int, int, int] | None, ...]


@dataclass(frozen=True)
class LoadedBlocklists:
    files: tuple[BlocklistFile, ...]
    states: FileStates  # taken before the files were read
    content: Blocklist


def load_blocklists(
    files: tuple[BlocklistFile, ...], loaded: LoadedBlocklists | None = None
) -> LoadedBlocklists:
    """Gives `loaded` back if nothing has changed."""
    states = file_states(files)
    if loaded and (loaded.files, loaded.states) == (files, states):
        return loaded
    return LoadedBlocklists(files, states, load_blocklist([file.path for file in files]))


def file_states(files: tuple[BlocklistFile, ...]) -> FileStates:
    return tuple(map(_state, files))


def _state(file: BlocklistFile) -> tuple[int, int, int] | None:
    try:
        status = file.path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
