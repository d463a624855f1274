#!/bin/sh
# PII_TOKENS may name more words that must not appear.
exec "$(dirname "$0")/cellrun" check --rule home-path --rule private-token --rule secret "$@"
