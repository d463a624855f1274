#!/bin/sh
# Written by `cellrun init`. Set CELLRUN if cellrun is not on PATH.
exec "${CELLRUN:-cellrun}" overnight --corpus "$(dirname "$0")/.." "$@"
