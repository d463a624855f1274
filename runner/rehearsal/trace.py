"""Running a seat's script so that its commands are on record, as a model's would be."""

import os

# xtrace would leave out redirections. The last argument keeps the script's own `$_`.
_TRACED = (
    "cellrun_trace=$1; shift; set -T; "
    """trap '{ printf "%s %s %s\\n%s\\0%.0s" "${EPOCHREALTIME-}" "${#BASH_SOURCE[@]}" "${PWD-}" """
    """"$BASH_COMMAND" "$_" >>"$cellrun_trace" || : "$_"; } 2>/dev/null' DEBUG; """
    '. "$0"'
)


def trace_file(folder: str, seat: str) -> str:
    return os.path.join(folder, f".{seat}.trace")


def traced(script: str, temporary: str) -> list[str]:
    """The command line of one turn. A script is named after its seat."""
    seat = os.path.basename(script).removesuffix(".sh")
    return ["bash", "-c", _TRACED, script, trace_file(temporary, seat)]
