"""What following Gemini CLI and reading its transcripts have in common."""

from runner.harness.session import Row
from runner.harness.transcript import text_in
from runner.provider.google import without_context

CHATS = "tmp/*/chats/**/*.jsonl"
JOURNAL = "tmp/.cellrun/chats/launch.jsonl"
"""Our own rows, among the CLI's: its version, and `ENDED`."""
ENDED = {"type": "ended"}
DEBUG_LOG = "debug.log"


class Prompts:
    """The prompts in one file.

    After a compaction, the CLI writes old messages again under new ids. Only a message that is
    really new has a `$set` row straight after it.
    """

    def __init__(self) -> None:
        self._last: Row = {}

    def confirmed_by(self, row: Row) -> tuple[Row, str] | None:
        """Give it every row. It answers with a prompt's own row, and its text."""
        last, self._last = self._last, row
        if "$set" not in row or last.get("type") != "user":
            return None
        text = without_context(text_in(last["content"]))
        return (last, text) if text.strip() else None
