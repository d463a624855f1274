#!/bin/sh
grep -x "$2" "$CATALOG/$1"
