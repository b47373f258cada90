"""The half of a source that runs in the daemon.

An input stands for one spec from the config, for as long as a jail names it. It outlasts the
engine's `Source` objects, which come and go as a ring is replaced or a socket bound again.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from ips.base.errors import IpsError
from ips.engine.source import Source
from ips.model.config import Config
from ips.model.source import SourceSpec
from ips.protocol.descriptor import Descriptor
from ips.protocol.requests import Root
from ips.protocol.sources import CheckSource, OpenSource, SourceState
from ips.protocol.status import Gpu
from ips.sources.positions import Positions

Spec = TypeVar("Spec", bound=SourceSpec)


@dataclass(frozen=True)
class Demand(Generic[Spec]):
    spec: Spec
    config: Config
    findtime: float  # the longest among its jails: older lines are of no use


@dataclass(frozen=True)
class Surroundings:
    root: Root
    dry_run: bool
    state_dir: Path
    saved: Positions  # by the last daemon


class Witness(Protocol):
    """A source that knows which user wrote each line that went through syslog."""

    def sees_syslog(self) -> bool: ...

    def has_service(self) -> bool:
        """Whether the service has logged there since the boot, and would again."""

    def is_from_service(self, message: bytes) -> bool: ...

    def is_from_user(self, message: bytes) -> bool:
        """Whether it has the message, and not from root."""


class Inputs(ABC, Generic[Spec]):
    """Makes the inputs of one kind, and holds what they share."""

    def __init__(self, surroundings: Surroundings) -> None:
        self.root, self.dry_run = surroundings.root, surroundings.dry_run

    @abstractmethod
    def new(self, demand: Demand[Spec]) -> "Input[Spec]":
        """It must disturb nothing that is running: the reload may yet be refused."""

    def prepare(self, config: Config) -> None:
        """Before a start or a reload, which it may refuse with a ConfigError."""

    def commit(self) -> None:
        """The config that was last prepared is now in force."""

    def witness(self, spec: Spec) -> Witness | None:
        return None

    def warnings(self) -> list[str]:
        """Those that are not about one input."""
        return []

    def with_progress(self, positions: Positions) -> Positions:
        """Puts in how far its inputs have read."""
        return positions

    def stop(self) -> None:
        """The daemon is ending. Its inputs are closed next."""


def inputs_type(spec_type: type[SourceSpec]) -> type[Inputs[Any]]:
    found: type[Inputs[Any]] = import_module(f"ips.sources.{spec_type.folder}.input").INPUTS
    return found


class Input(ABC, Generic[Spec]):
    def __init__(self, demand: Demand[Spec]) -> None:
        self.name = demand.spec.source_name
        self.demand = demand

    def commit(self, demand: Demand[Spec]) -> None:
        """A config that uses this input is now in force."""
        self.demand = demand

    def counts(self) -> dict[str, int] | None:
        """Of its inspection, if it inspects packets. Any thread may ask."""
        return None

    def gpu(self) -> Gpu | None:
        """If its jail asks for one. Any thread may ask."""
        return None

    @abstractmethod
    def sources(self) -> list[Source]: ...

    @abstractmethod
    def is_reading(self) -> bool: ...

    @abstractmethod
    def warnings(self) -> list[str]: ...

    @abstractmethod
    def tick(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class SingleInput(Input[Spec]):
    """Has one source. Failing to open it is a warning, and is tried again at every tick."""

    # Whether only the root process can tell that it must be opened again. If not, that process is
    # asked only after a reload, and while it has a warning.
    changes_unnoticed: ClassVar[bool] = True

    def __init__(self, demand: Demand[Spec], inputs: Inputs[Spec]) -> None:
        super().__init__(demand)
        self.root, self.dry_run = inputs.root, inputs.dry_run
        self.is_damaged = False  # the root process must make it anew
        self._source: Source | None = None
        self._state = SourceState()
        self._is_check_due = True
        self.tick()

    @abstractmethod
    def open(self, descriptors: Sequence[Descriptor]) -> Source:
        """From what its kind has opened. Raises IpsError or OSError."""

    def is_broken(self) -> bool:
        """Whether the open source must be replaced."""
        return False

    def commit(self, demand: Demand[Spec]) -> None:
        super().commit(demand)
        self._is_check_due = True

    def sources(self) -> list[Source]:
        return [self._source] if self._source else []

    def is_reading(self) -> bool:
        return self._source is not None

    def warnings(self) -> list[str]:
        return list(self._state.warnings)

    def tick(self) -> None:
        try:
            if self._source and not self.is_broken():
                if not (self._is_check_due or self.changes_unnoticed):
                    return
                before, self._state = self._state, self.root.ask(CheckSource(self.name))
                self._is_check_due = bool(self._state.warnings)
                if self._state.edition == before.edition:
                    return
            self.close()
            opened = self.root.ask(OpenSource(self.name, self.is_damaged))
            self._state, self.is_damaged, self._is_check_due = opened.state, False, True
            self._source = self.open(opened.descriptors)
        except IpsError as error:
            self._state = SourceState(self._state.edition, (str(error),))
        except OSError as error:
            problem = f"cannot open it: {error.strerror or error}"
            self._state = SourceState(self._state.edition, (problem,))

    def close(self) -> None:
        self._source = None
