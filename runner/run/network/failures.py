"""Telling from a program's output that it could not reach the network."""

import re

_SIGNS = re.compile(
    r"(?i)temporary failure (?:in name resolution|resolving)|name or service not known"
    r"|could ?n[o']t resolve (?:host|proxy)|network is unreachable|\b(?:ENOTFOUND|EAI_AGAIN)\b"
    r"|\bENETUNREACH\b|proxyerror|(?:cannot|unable to) connect to proxy|proxyconnect|dns error"
    r"|tunnel (?:connection )?failed|from proxy after CONNECT|127\.0\.0\.1(?::| port )9\b"
)


def lacks_network(output: str) -> bool:
    return bool(_SIGNS.search(output))
