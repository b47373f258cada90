import pytest

from ips.base.errors import ConfigError
from ips.engine.firewall import handle
from ips.firewall.lists.bounds import tcp_ports
from ips.model.lists import MAX_PORT_LISTS, Download


def test_short_names_stand_for_downloads_and_nothing_else_needs_the_network(load):
    config = load(
        "allowlists: [cloudflare, googlebot, bingbot]\n"
        "blocklists: [spamhaus-drop, ssh: {use: spamhaus-drop, ports: ssh, every: 2d}]"
    )
    assert all(isinstance(each.source, Download) for each in config.lists)
    assert [each.every for each in config.blocklists] == [86400, 2 * 86400]
    assert tcp_ports(config.lists) == {443}
    assert not tcp_ports(load("allowlists: [a.txt]").lists)


def test_file_beside_the_config_goes_before_a_short_name(load, tmp_path):
    (tmp_path / "spamhaus-drop").touch()
    assert load("blocklists: [spamhaus-drop]").blocklists[0].source == tmp_path / "spamhaus-drop"


def test_config_takes_as_many_sets_of_ports_as_the_firewall_holds():
    assert MAX_PORT_LISTS == handle.MAX_PORT_LISTS


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("allowlists: [a: {url: 'http://lists.example/'}]", "must start with https://"),
        ("allowlists: [a: {url: 'https://u:p@lists.example/'}]", "user or password"),
        ("allowlists: ['https://lists.example/a.txt']", "name: {url"),
        ("allowlists: [a: {url: 'https://lists.example/', names: b}]", "exclude each other"),
        ("allowlists: [a: {names: [192.0.2.1]}]", "a host's name"),
        ("allowlists: [a: {file: b, ports: 22}]", 'unknown key "ports"'),
        ("allowlists: [a: {use: cloudfare}]", 'did you mean "cloudflare"'),
        ("allowlists: [fleet]", "there is no `fleet`"),
        ("blocklists: [a: {countries: [DE]}]", "needs a database"),
        ("geo: {country: a}\nblocklists: [a: {countries: UK}]", "is GB"),
        ("geo: {country: a}\nblocklists: [a: {only_countries: NO}]", 'needs "ports"'),
    ],
)
def test_mistake_is_named(load, text, told):
    with pytest.raises(ConfigError) as raised:
        load(text)
    assert told in str(raised.value)
