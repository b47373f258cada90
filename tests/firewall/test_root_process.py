"""The firewall as the daemon reaches it: through the root process's requests."""

import mmap
import os
import random
import socket
import struct
from ipaddress import ip_address

import pytest

from ips.bans.restore import adopt
from ips.base.addresses import parse_network
from ips.base.errors import IpsError
from ips.daemon.firewall import RemoteFirewall, send_allowlists, send_blocklist
from ips.engine.bans import BanTable, Outcome
from ips.engine.firewall.bpf import Map
from ips.engine.firewall.ranges import Ranges
from ips.engine.firewall.writers import RelayWriter
from ips.engine.packing import FOREVER_NS, pack_address
from ips.firewall import offline
from ips.firewall.repairs import SHOWN_FOR_S, RecentRepairs
from ips.model.jail import PortRange
from ips.privileged.firewall import RootFirewall
from ips.privileged.situations import Situations
from ips.privileged.table import _firewall_rows
from ips.protocol.descriptor import Descriptor
from ips.protocol.firewall import (
    DefineJail,
    KeepFirewall,
    OpenFirewall,
    SetBlocklist,
    open_list_file,
)
from ips.protocol.requests import Table
from tests.firewall.banning import PIN_DIR, Banning, clients_of, many
from tests.firewall.packets import DROP, PASS, frame_from
from tests.firewall.traffic import CLIENT4, CLIENT6, CLIENT64, MARKER_SOURCES

FRIEND, STRANGER = "10.7.0.1", "10.7.0.9"


class Root(Table):
    def __init__(self, folder, backend, blocklists, more=""):
        config = folder / "ips.yaml"
        config.write_text(
            f"firewall: {backend}\ninterfaces: [eth0]\nmax_bans: 8192\nruntime_dir: {folder}\n"
            f"ignoreip: {[FRIEND, *MARKER_SOURCES.values()]}\nblocklists: {blocklists}\n{more}"
        )
        self.situations = Situations(config, lambda: None, lambda _: frozenset())
        self.situations.parts.append(part := RootFirewall(self.situations, dry_run=False))
        super().__init__(_firewall_rows(part))


class Daemon(Banning):
    def __init__(self, firewall):
        self.table = BanTable(8192, firewall, False)


def new_daemon(root):
    root.situations.daemon_ended()
    daemon = Daemon(firewall := RemoteFirewall(root))
    adopt(daemon.table, firewall.take_adopted())
    firewall.keep()
    return daemon


@pytest.fixture
def start_root(on_server, client, tmp_path):
    client.add_address(FRIEND), client.add_address(STRANGER)
    roots = []

    def start_root(backend, *blocklists, more=""):
        roots.append(Root(tmp_path, backend, [*map(str, blocklists)], more))
        return roots[-1]

    yield start_root
    for root in roots:
        root.situations.close()


def test_next_daemon_goes_on_with_the_bans_of_the_last(start_root, backend, arrives):
    root = start_root(backend)
    first = new_daemon(root)
    first.ban(*many(5000), CLIENT4)
    first.ban(CLIENT64, jail="brief", seconds=-1)
    second = new_daemon(root)
    assert not arrives(CLIENT4)
    second.unban(*many(5000), CLIENT4)
    second.ban(CLIENT64, STRANGER, jail="web")
    assert [arrives(each) for each in (CLIENT4, CLIENT6, STRANGER)] == [True, False, False]
    assert clients_of(offline.list_bans(PIN_DIR)) == [STRANGER, CLIENT64]


def test_daemon_cannot_get_an_allowlisted_address_dropped(start_root, backend, arrives, tmp_path):
    root = start_root(backend, tmp_path / "list")
    daemon = new_daemon(root)
    daemon.table.exempt([])
    daemon.ban(FRIEND, "10.0.0.0/8")
    send_blocklist(root, Ranges.of_networks([parse_network("0.0.0.0/0")]))
    assert [arrives(FRIEND), arrives(STRANGER)] == [True, False]
    assert arrives(CLIENT4)  # on the link, which root cuts out of the list


def test_daemon_adds_to_the_allowlist_only_within_the_configs_bounds(start_root, arrives):
    def send(root, *networks):
        send_allowlists(root, Ranges.of_networks(map(parse_network, networks)))

    with pytest.raises(IpsError, match="the config has none"):
        send(start_root("xdp"), STRANGER)
    root = start_root("xdp", more="allowlists: [home: {names: [home.example.org]}]")
    new_daemon(root).ban("10.0.0.0/8")
    with pytest.raises(IpsError, match="too much"):
        send(root, "10.7.0.0/24")
    assert not arrives(STRANGER)
    send(root, STRANGER)
    assert arrives(STRANGER)
    send(root)
    assert [arrives(FRIEND), arrives(STRANGER)] == [True, False]


def test_ranges_drop_nothing_if_the_config_names_no_blocklist(start_root, backend, arrives):
    new_daemon(root := start_root(backend))
    send_blocklist(root, Ranges.of_networks([parse_network(STRANGER)]))
    assert arrives(STRANGER)


def mapped(descriptor):
    ban_map = Map(os.dup(descriptor.fileno()))
    return mmap.mmap(ban_map.fd, ban_map.fact("value_size") * ban_map.fact("max_entries"))


def test_junk_in_the_maps_stops_neither_a_command_nor_a_start(start_root, arrives):
    root = start_root("xdp")
    opened, _ = root.ask(OpenFirewall()), root.ask(KeepFirewall())
    slot = root.ask(DefineJail(0, "sshd", ()))
    memories, chance = [*map(mapped, opened.writers)], random.Random(1)
    for memory in memories:
        memory[:] = chance.randbytes(len(memory))
    address = pack_address(ip_address(STRANGER))
    records = [(128, slot, -(2**63)), (129, slot, 0), (120, slot, 0), (128, 1, 0), (128, 1024, 0)]
    memories[0].write(b"".join(address + struct.pack("IIqq", *r, FOREVER_NS - 1) for r in records))
    assert arrives(FRIEND)
    (ban,) = offline.list_bans(PIN_DIR)
    assert (ban.client, ban.expires_ns) == (parse_network(STRANGER), None)
    daemon = new_daemon(root)
    assert not arrives(STRANGER)
    daemon.unban(STRANGER)
    assert arrives(STRANGER)


def test_no_index_makes_a_search_endless(start_root):
    """Each prefix leads to full buckets, and only the last one's search would find the ban."""
    root = start_root("xdp")
    bans, buckets, _, index = map(mapped, root.ask(OpenFirewall()).writers)
    slot = root.ask(DefineJail(0, "sshd", ()))
    bans.write(bytes(16) + struct.pack("IIqq", 0, slot, 0, FOREVER_NS))
    buckets[:] = (bytes([0x80] * 7) + b"\xff") * (len(buckets) // 8)
    program = root.situations.parts[-1]._follower.firewall.program()

    def verdict(source, fruitless_prefixes):
        prefixes = [struct.pack("16xII", length, 1) for length in [1] * fruitless_prefixes + [0]]
        index.seek(0)
        index.write(struct.pack("16xQQ", 512, len(prefixes)) + b"".join(prefixes))
        return program.test_run(frame_from(source))[0]

    assert [verdict(STRANGER, 1), verdict(FRIEND, 1), verdict(STRANGER, 3)] == [DROP, PASS, PASS]


def test_bad_requests_are_refused(start_root, tmp_path):
    (tmp_path / "list").write_text(STRANGER)
    root = start_root("nftables", tmp_path / "list")
    new_daemon(root).ban(STRANGER)
    reader, writer = map(Descriptor, os.pipe())
    huge = Descriptor.holding()
    os.ftruncate(huge.fileno(), 2**40)
    for request in (
        OpenFirewall(),
        DefineJail(9, 'a" { }\nflush ruleset', ()),
        DefineJail(9, "a" * 128, ()),
        DefineJail(9, "web", (PortRange("tcp", -1, 2**16),)),
        DefineJail(9, "sshd", ()),
        SetBlocklist(reader, 0),
        SetBlocklist(huge, 0),
        SetBlocklist(Descriptor.holding(bytes(8)), 16),
        SetBlocklist(Descriptor.holding(bytes(9)), 9),
        SetBlocklist(Descriptor.holding(b"\1" + bytes(7)), 8),
    ):
        with pytest.raises(IpsError) as refusal:
            root.ask(request)
        assert "the root process failed" not in str(refusal.value)
    writer.close()
    with open_list_file(root, tmp_path / "list") as file:
        assert file.read() == STRANGER.encode()
    with pytest.raises(IpsError, match="names no such file"):
        open_list_file(root, tmp_path / "ips.yaml")


def test_blocklist_in_a_users_folder_leads_to_no_file_of_roots(start_root, tmp_path):
    (tmp_path / "secret").write_text("hush")
    (folder := tmp_path / "downloads").mkdir()
    (link := folder / "list").symlink_to(tmp_path / "secret")
    root = start_root("nftables", link)
    open_list_file(root, link).close()
    for path in folder, link:
        os.chown(path, 4711, 4711, follow_symlinks=False)
    with pytest.raises(PermissionError, match="belongs to user 4711"):
        open_list_file(root, link)


@pytest.mark.parametrize(("is_dead", "cause"), [(True, "Broken pipe"), (False, "timed out")])
def test_dead_or_stuck_root_fails_a_ban(is_dead, cause):
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours, theirs:
        writer = RelayWriter(ours.fileno(), timeout_s=0.05)
        writer.define_jail = lambda *_: None
        if is_dead:
            theirs.close()
        assert writer.failure() is None
        assert Daemon(writer).try_ban(CLIENT4)[1] == [Outcome.WRITE_FAILED]
        assert cause in writer.failure()


def test_repair_stands_in_the_warnings(start_root):
    new_daemon(root := start_root("xdp"))
    (PIN_DIR / "jails").unlink()
    for _ in range(2):
        root.situations.tick()
        assert any("and it is back" in each for each in root.situations.duties.warnings())


def test_repairs_are_counted_and_then_forgotten():
    repairs = RecentRepairs()
    repairs.add("one", 10)
    repairs.add("another", 20)
    assert repairs.warnings(19 + SHOWN_FOR_S) == ["another (2 repairs lately)"]
    assert repairs.warnings(20 + SHOWN_FOR_S) == []
    repairs.add("a third", 21 + SHOWN_FOR_S)
    assert repairs.warnings(21 + SHOWN_FOR_S) == ["a third"]
