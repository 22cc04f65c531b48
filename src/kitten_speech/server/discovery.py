"""Announces the Wyoming port by zeroconf (multicast DNS), which is how Home Assistant finds a service."""

import ipaddress
import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import psutil
import zeroconf

SERVICE_TYPE = "_wyoming._tcp.local."
MDNS_GROUP = ("224.0.0.251", 5353)
MAX_HOST_BYTES = 36  # the whole name must fit into a DNS label's 63
log = logging.getLogger(__name__)


@contextmanager
def announced(listener: socket.socket) -> Iterator[None]:
    """Announce the port for the length of the block. If that fails, the server is still of use, so it only warns."""
    with ExitStack() as stack:
        try:
            addresses = _addresses(listener)
            responder = stack.enter_context(zeroconf.Zeroconf(interfaces=addresses))
            responder.register_service(_service(addresses, listener.getsockname()[1]), allow_name_change=True)
        except (OSError, zeroconf.Error) as error:
            log.warning("Wyoming cannot be announced (%s). In Home Assistant, enter its host and port.", error)
        else:
            log.info("Wyoming is announced at %s.", ", ".join(addresses))
        yield


def _service(addresses: list[str], port: int) -> zeroconf.ServiceInfo:
    """Name the service alike at each start, or Home Assistant would discover it as a new one."""
    host = socket.gethostname().partition(".")[0].encode()[:MAX_HOST_BYTES].decode(errors="ignore")
    name = f"kitten-speech-{host}-{port}"
    # A host name of its own, since the machine's belongs to the system's responder.
    return zeroconf.ServiceInfo(
        SERVICE_TYPE, f"{name}.{SERVICE_TYPE}", port, parsed_addresses=addresses, server=f"{name}.local."
    )


def _addresses(listener: socket.socket) -> list[str]:
    """Return the addresses to announce. Home Assistant tries only one, which must not be that of a container bridge."""
    host = listener.getsockname()[0]
    if not ipaddress.ip_address(host).is_unspecified:
        return [host]
    if listener.family == socket.AF_INET:
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:  # a network may have no gateway
            probe.connect(MDNS_GROUP)  # this sends nothing, and only looks up the route
            return [probe.getsockname()[0]]
    interfaces = psutil.net_if_addrs().values()
    own = [
        ipaddress.ip_address(each.address) for found in interfaces for each in found if each.family == listener.family
    ]
    if reachable := [str(address) for address in own if not address.is_loopback and not address.is_link_local]:
        return reachable
    raise OSError("this machine is on no network")
