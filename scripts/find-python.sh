#!/bin/sh
# Prints the first Python that can make Wakeline's virtual environment.
check='import sys, ensurepip; sys.exit(sys.version_info < (3, 11))'
for python in python3 python3.11 python3.12 python3.13 python3.14 python; do
    if "$python" -c "$check" 2>/dev/null; then
        echo "$python"
        exit
    fi
done
echo "Wakeline needs Python 3.11 or newer, with venv (on Debian: apt-get install python3-venv)." >&2
exit 1
