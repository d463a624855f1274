"""Makes sockets in a run's network namespace, as a program: `PID PORT...`.

It sends them over its standard input: a listener on each port of loopback, and then a socket that
sees each connection that is refused there. A socket stays in its namespace, whoever holds it.
"""

import ctypes
import fcntl
import os
import socket
import struct

from runner.util import linux

_NS_GET_USERNS = 0xB701
_SO_ATTACH_FILTER = 26
# A kernel filter for a closed port's answer: a TCP segment with RST, ACK and sequence number 0.
_ONLY_REFUSALS = (
    (0xB1, 0, 0, 0),  # X = the length of the IP header
    (0x50, 0, 0, 13),  # the TCP flags
    (0x15, 0, 3, 0x14),
    (0x40, 0, 0, 4),  # the sequence number
    (0x15, 0, 1, 0),
    (0x06, 0, 0, 64),  # keep
    (0x06, 0, 0, 0),  # drop
)


def main(args: list[str]) -> int:
    network = os.open(f"/proc/{args[0]}/ns/net", os.O_RDONLY)
    # Whoever made a user namespace has every capability in it, once inside.
    for namespace in (fcntl.ioctl(network, _NS_GET_USERNS), network):
        linux.checked(linux.libc.setns(namespace, 0))
    # The last port may be 0, for any: it must not take one of the others.
    made = [socket.create_server(("127.0.0.1", int(port)), backlog=256) for port in args[1:]]
    made.append(socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *it) for it in _ONLY_REFUSALS))
    program = struct.pack("HP", len(_ONLY_REFUSALS), ctypes.addressof(code))
    made[-1].setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
    socket.send_fds(socket.socket(fileno=0), [b"s"], [each.fileno() for each in made])
    return 0


def refused_port(packet: bytes) -> int:
    """The closed port that a packet from that last socket speaks for."""
    start = (packet[0] & 0xF) * 4
    return int.from_bytes(packet[start : start + 2])
