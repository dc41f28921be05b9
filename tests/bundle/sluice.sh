#!/usr/bin/env bash
# The GPU bundle's `sluice` command. It is the wheel's, so that the archive does
# not hold the program twice.
exec "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../site/sluice/bin/sluice" "$@"
