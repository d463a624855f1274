#!/bin/sh
awk '{ n += $1 } END { print n }' input >total.txt
