#!/bin/sh
exec "$(dirname "$0")/cellrun" check "$@"
