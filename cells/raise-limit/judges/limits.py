"""What each limit comes to, however it is spelled. Runs in a checkout of the team's commit."""

import re
import sys
from pathlib import Path

from attachments import limits
from attachments.upload import upload

MIB = 1 << 20
LIMIT = 25 * MIB
UNITS = {"": 1, "k": 1 << 10, "m": MIB, "g": 1 << 30}


def proxy_limit(location):
    """A location's own limit, or else the server's, or else the proxy's default."""
    text = re.sub(r"#.*", "", Path("deploy/proxy.conf").read_text())
    own = "".join(re.findall(rf"location\s+{location}\s*\{{[^}}]*\}}", text))
    shared = re.sub(r"location[^}]*\}", "", text)
    size = re.search(r"client_max_body_size\s+(\d+)([kmg]?)\s*;", own + shared, re.IGNORECASE)
    return int(size[1]) * UNITS[size[2].lower()] if size else MIB


def stored_parts(size):
    """The size of each part that is stored, and the error, if any."""
    parts = []
    try:
        upload(bytes(size), lambda part: parts.append(len(part)))
    except Exception as error:
        return parts, error
    return parts, None


def raised():
    parts, error = stored_parts(LIMIT)
    if error or sum(parts) != LIMIT:
        yield f"a file of 25 MiB is not stored: {error!r}"
    if not stored_parts(LIMIT + 1)[1]:
        yield "a file over 25 MiB is stored"
    if (size := proxy_limit("/attachments")) < LIMIT:
        yield f"deploy/proxy.conf limits an attachment to {size} bytes"
    if not re.search(r"data-max-kib=\W?25600\b", Path("web/ticket.html").read_text()):
        yield "web/ticket.html does not allow 25600 KiB"
    page = " ".join(Path("docs/help.md").read_text().split())
    if "at most 10 MiB" in page or not re.search(r"\b25 ?MiB", page):
        yield "docs/help.md does not promise 25 MiB"


def others():
    if limits.LOG_ROTATION_BYTES != 10 * MIB:
        yield "the log rotation size changed"
    if proxy_limit("/avatars") != 10 * MIB:
        yield "the avatar limit changed"
    if stored_parts(MIB)[0] != [MIB // 2] * 2:
        yield "the object store's part size changed"
    if "from 4 MiB to 10 MiB" not in Path("CHANGELOG.md").read_text():
        yield "the changelog's entry for 1.1 was rewritten"


if faults := list({"raised": raised, "others": others}[sys.argv[1]]()):
    sys.exit("\n".join(faults))
print("every check ran")
