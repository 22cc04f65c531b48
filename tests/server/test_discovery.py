"""Zeroconf. Every test runs in a network namespace of its own, which has no way out."""

import json
import os
import subprocess
import sys

import pytest
from support import PROJECT, loopback_only

# Two cables whose other ends are in the same namespace. The second stands for a container bridge.
TWO_NETWORKS = """
    for each in "lan 192.0.2.7/24" "bridge 198.51.100.1/24"; do
        set -- $each
        ip link add $1-0 type veth peer name $1-1 && ip address add $2 dev $1-0
        ip link set $1-0 up && ip link set $1-1 up
    done
"""
GATEWAY = "ip route add default via 192.0.2.1"
AS_HOME_ASSISTANT = """
import asyncio, json, queue, sys
from serving import serving
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe
from zeroconf import ServiceBrowser, Zeroconf

async def describe(host, port):
    async with AsyncTcpClient(host, port) as client:
        await client.write_event(Describe().event())
        return (await client.read_event()).data["tts"][0]["name"]

TYPE, changes = "_wyoming._tcp.local.", queue.Queue()
flags = ["--config", sys.argv[1], "--wyoming-port", 10200, "--no-api-key", "--wyoming-no-key"]
with Zeroconf(interfaces=["192.0.2.7"]) as browsing:
    ServiceBrowser(browsing, TYPE, [lambda name, state_change, **_: changes.put((state_change.name, name))])
    with serving(*flags) as server:
        on_loopback = [each.laddr.port for each in server.process.net_connections("udp")]
    with serving(*flags, "--host", "0.0.0.0"):
        change, name = changes.get(timeout=60)
        found = browsing.get_service_info(TYPE, name, 60_000)
        addresses = found.parsed_addresses()
        program = asyncio.run(describe(addresses[0], found.port))
    while changes.get(timeout=60) != ("Removed", name):
        pass
print(json.dumps([on_loopback, change, addresses, found.port, program]))
"""
ANNOUNCE = """
import logging, socket, sys
from kitten_speech.server.discovery import announced

logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
with announced(socket.create_server((sys.argv[1], 0))):
    print("It serves.")
"""


def run_isolated(networks, script, argument):
    command = [*loopback_only(), "sh", "-ec", f'({networks}); exec "$@"', "sh", sys.executable, "-c", script, argument]
    environment = os.environ | {"PYTHONPATH": str(PROJECT / "tests")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    if "Unknown device type" in done.stderr:
        pytest.skip("needs a kernel with veth")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_only_a_server_beyond_loopback_is_announced_and_only_while_it_runs(tmp_path):
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"tools": [{"id": "kitten", "weights": str(tmp_path)}]}))
    seen = json.loads(run_isolated(TWO_NETWORKS + GATEWAY, AS_HOME_ASSISTANT, config))
    assert seen == [[], "Added", ["192.0.2.7"], 10200, "kitten-speech"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("networks", "host", "line"),
    [
        (TWO_NETWORKS + GATEWAY, "198.51.100.1", "announced at 198.51.100.1."),
        (TWO_NETWORKS, "0.0.0.0", "announced at 192.0.2.7, 198.51.100.1."),
        ("true", "0.0.0.0", "cannot be announced"),
    ],
    ids=["a named host", "no gateway", "no network"],
)
def test_which_addresses_are_announced(networks, host, line):
    log = run_isolated(networks, ANNOUNCE, host)
    assert line in log and log.endswith("It serves.\n")
