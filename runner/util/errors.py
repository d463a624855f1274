"""Errors that are the user's to fix. They are printed as they are, never as a traceback."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class UserError(Exception):
    """Says what happened, where, and what to do next."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n  hint: {self.hint}" if self.hint else self.message


def nearest(word: str, known: "list[str] | tuple[str, ...]") -> str | None:
    """The known word that `word` is most likely a slip for."""
    import difflib

    endings = [other for other in known if other.endswith(f".{word}") or other == word.lower()]
    return next(iter(endings or difflib.get_close_matches(word, known, n=1)), None)


def suggestion(word: str, known: "list[str] | tuple[str, ...]") -> str:
    """A hint for a word that is not among the known ones."""
    if match := nearest(word, known):
        return f"did you mean `{match}`?"
    if not known:
        return "remove it"
    return f"expected one of: {', '.join(known[:20])}{', ...' if len(known) > 20 else ''}"


def refuse_newer(
    schema: object, known: int, what: object, error: "Callable[[str, str], UserError]" = UserError
) -> None:
    """Refuse a stored format whose version is above the one that this release knows."""
    if isinstance(schema, int | float) and schema > known:
        raise error(f"{what} was written by a newer cellrun", "upgrade cellrun to read it")
