import os

import pytest

import fipsring
from ips.config.model import RingConfig
from ips.errors import ConfigError
from ips.jails.model import Filter, Jail, Pattern, Rule
from ips.sources import usual
from ips.sources.specs import FileSpec, RingSpec, SyslogSpec
from tests.sources.reading import Failures, Reading, jail

RINGS = {"shop": RingConfig(lanes=2, size_bytes=2**18)}


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def builtin(*paths):
    return jail(usual_sources=tuple(FileSpec(str(path)) for path in paths))


def test_reload_keeps_unchanged_sources_and_closes_the_rest(tmp_path):
    kept, dropped = tmp_path / "kept", tmp_path / "dropped"
    failures = Failures()
    for path in (kept, dropped):
        append(path, failures.lines(2, age=0))
    with Reading(tmp_path, jail(FileSpec(str(kept)), FileSpec(str(dropped)))) as reading:
        reading.expect(4)
        before = set(reading.catalog.feeds())
        reading.reload(jail(FileSpec(str(kept))))
        assert set(reading.catalog.feeds()) < before
        reading.tick()
        append(dropped, failures.lines(5))
        append(kept, failures.lines(1))
        reading.expect(5, lines=3)
        assert list(reading.catalog.stats()) == [f"file:{kept}"]


def test_refused_reload_changes_nothing(tmp_path):
    log = tmp_path / "log"
    log.touch()
    socket = SyslogSpec(str(tmp_path / "socket"), str(os.getuid()), str(os.getgid()))
    broken = Jail("broken", Filter((Rule((Pattern("(<HOST>"),)),)), sources=(socket,))
    with Reading(tmp_path, jail(FileSpec(str(log)))) as reading:
        before = reading.catalog.feeds()
        with pytest.raises(ConfigError):
            reading.reload(broken)
        assert reading.catalog.feeds() == before
        assert not os.path.exists(socket.path)
        append(log, Failures().lines(1))
        reading.expect(1)


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 0)])
def test_harmed_ring_is_replaced_and_its_counts_go_on(tmp_path, harm):
    path, failures = tmp_path / "run/rings/shop", Failures()
    with Reading(tmp_path, jail(RingSpec("shop")), rings=RINGS) as reading:
        with fipsring.Writer(path) as writer:
            writer.write(failures.message())
        reading.expect(1)
        before = set(reading.catalog.feeds())
        harm(path)
        reading.wait(lambda: set(reading.catalog.feeds()) - before)
        with fipsring.Writer(path) as writer:
            writer.write(failures.message())
        reading.expect(2)


def test_dry_run_takes_no_records_from_the_daemon(tmp_path):
    shop = jail(RingSpec("shop"))
    with Reading(tmp_path, shop, rings=RINGS, dry_run=True) as rehearsal:
        with fipsring.Writer(tmp_path / "run/rings/shop") as writer:
            writer.write(Failures().message())
        rehearsal.expect(1)
    with Reading(tmp_path, shop, rings=RINGS) as reading:
        reading.expect(1)


def test_builtin_jail_reads_only_the_first_source_that_is_in_use(tmp_path):
    missing, abandoned, first, second = (tmp_path / name for name in "abcd")
    for path in (abandoned, first, second):
        path.touch()
    os.utime(abandoned, (0, 0))
    with Reading(tmp_path, builtin(missing, abandoned, first, second)) as reading:
        assert reading.catalog.source_names("shop") == [f"file:{first}"]
        assert reading.catalog.warnings() == []


def test_quiet_file_that_a_service_holds_open_is_in_use(tmp_path):
    quiet = tmp_path / "quiet"
    with quiet.open("ab"):
        os.utime(quiet, (0, 0))
        with Reading(tmp_path, builtin(quiet)) as reading:
            assert reading.catalog.source_names("shop") == [f"file:{quiet}"]


def test_only_source_there_is_gets_read_however_quiet(tmp_path):
    quiet = tmp_path / "quiet"
    quiet.touch()
    os.utime(quiet, (0, 0))
    with Reading(tmp_path, builtin(tmp_path / "missing", quiet)) as reading:
        assert reading.catalog.warnings() == []
        append(quiet, Failures().lines(1))
        reading.expect(1)


def test_jail_with_nothing_to_read_says_so_until_it_has(tmp_path, caplog):
    log = tmp_path / "log"
    with Reading(tmp_path, builtin(log)) as reading:
        [warning] = reading.catalog.warnings()
        assert warning == (
            f'jail "shop" has nothing to read, and bans nobody: looking for file:{log}'
        )
        reading.tick()
        assert caplog.text.count(warning) == 1
        append(log, Failures().lines(2, age=0))
        reading.expect(2)
        assert reading.catalog.warnings() == []


def test_better_source_takes_over_without_counting_again(tmp_path):
    better, worse, failures = tmp_path / "better", tmp_path / "worse", Failures()
    append(worse, both := failures.lines(3, age=0))
    with Reading(tmp_path, builtin(better, worse)) as reading:
        reading.expect(3)
        append(better, both)
        reading.wait(lambda: reading.catalog.source_names("shop") == [f"file:{better}"])
        append(better, failures.lines(1))
        reading.wait(lambda: reading.counted() == 4)
        assert reading.most_failures() == 1


def test_source_is_not_given_up_in_the_middle_of_a_rotation():
    first, second = candidates = (FileSpec("/a"), FileSpec("/b"))
    chosen = usual.Choice(first, present_at=0)

    def presence(spec):
        return usual.Presence.IN_USE if spec == second else usual.Presence.ABSENT

    assert usual.choose(candidates, presence, chosen, now=5) == chosen
    assert usual.choose(candidates, presence, chosen, now=60).spec == second
