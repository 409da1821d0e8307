import socket

import click
import pytest
from click.testing import CliRunner

from expert_pool.errors import ExpertPoolError
from worker.addresses import Address, listen, parse_address
from worker.listeners.command_line import listener_options
from worker.listeners.options import ListenerOptions


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("783", Address("127.0.0.1", 783)),
        (":783", Address("127.0.0.1", 783)),
        ("localhost:783", Address("127.0.0.1", 783)),
        ("[::1]:783", Address("::1", 783)),
        ("0.0.0.0:783", Address("0.0.0.0", 783)),
        ("unix:/run/spamd.sock", Address(path="/run/spamd.sock")),
    ],
)
def test_addresses_mean_loopback_unless_they_name_a_host(text, address):
    assert parse_address(text) == address


@pytest.mark.parametrize("text", ["", "localhost", "65536", "http://localhost:80", "::1:783", "spamd.sock"])
def test_a_bad_address_is_explained(text):
    with pytest.raises(ExpertPoolError, match="HOST:PORT"):
        parse_address(text)


@pytest.mark.parametrize("address", ["0.0.0.0:1783", "[::]:1783", "mail.example.org:1783"])
def test_off_loopback_each_listener_needs_its_guard(address):
    with pytest.raises(ExpertPoolError, match="--spamd-allow"):
        ListenerOptions(spamd=address, http_token="x" * 16, spamd_allow=("",))
    with pytest.raises(ExpertPoolError, match="--http-token"):
        ListenerOptions(http=address, spamd_allow=("10.0.0.0/8",))
    ListenerOptions(spamd=address, http=address, http_token="x" * 16, spamd_allow=("10.0.0.0/8, ::1",))


@pytest.mark.parametrize(
    "wrong",
    [{"http_token": "short"}, {"spamd_allow": ("mail",)}, {"max_connections": 0}, {"spamd_loss_ratio": -1.0}],
)
def test_a_bad_value_names_its_option(wrong):
    with pytest.raises(ExpertPoolError, match="--" + next(iter(wrong)).replace("_", "-")):
        ListenerOptions(**wrong)


def test_the_command_line_has_every_option_and_its_default():
    given = []
    command = click.command("run")(listener_options(lambda listeners: given.append(listeners)))
    CliRunner().invoke(command, ["--spamd", "1783", "--allow-tell"], catch_exceptions=False)
    assert given == [ListenerOptions(spamd="1783", allow_tell=True)]
    assert [option.name for option in command.params] == list(ListenerOptions.__struct_fields__)


def test_a_dead_workers_socket_is_replaced_but_a_live_one_or_a_file_is_not(tmp_path):
    address = Address(path=str(tmp_path / "s"))
    with listen(address)[0], pytest.raises(ExpertPoolError, match="in use"):
        listen(address)
    with listen(address)[0], socket.socket(socket.AF_UNIX) as client:
        assert client.connect_ex(address.path) == 0
    (tmp_path / "notes").write_text("kept")
    with pytest.raises(ExpertPoolError, match="in use"):
        listen(Address(path=str(tmp_path / "notes")))
    assert (tmp_path / "notes").read_text() == "kept"
