#!/bin/sh
# Written by `cellrun init`. Set CELLRUN if cellrun is not on PATH.
exec "${CELLRUN:-cellrun}" check --corpus "$(dirname "$0")/.." "$@"
