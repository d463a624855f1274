"""The `---` header that messages and links share."""

from runner.util.text import one_line


def compose(fields: dict[str, str | None], body: str) -> str:
    """A header of the fields that are set, then the body verbatim. A value cannot add a line."""
    lines = [f"{key}: {_value(value)}\n" for key, value in fields.items() if value]
    ending = "" if body.endswith("\n") else "\n"
    return f"---\n{''.join(lines)}---\n{body}{ending}"


def split(text: str) -> tuple[dict[str, str], str]:
    """Fields and body. Without a header, the whole text is the body."""
    opening, _, rest = text.removeprefix("\ufeff").partition("\n")
    head, closed, tail = f"\n{rest}".partition("\n---")
    if opening.rstrip() != "---" or not closed:
        return {}, text
    pairs = (line.partition(":") for line in head.split("\n"))
    fields = {key.strip(): value.strip() for key, colon, value in pairs if colon}
    return fields, tail.partition("\n")[2]


def split_list(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def _value(text: str) -> str:
    return text if text.isprintable() else one_line(text)
