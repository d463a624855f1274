#!/bin/sh
# Written by `cellrun init`. Set CELLRUN if cellrun is not on PATH.
exec "${CELLRUN:-cellrun}" check --rule home-path --rule private-token --rule secret --corpus "$(dirname "$0")/.." "$@"
