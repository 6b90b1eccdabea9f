#!/bin/sh
# usage: check_install.sh PYTHON WHAT_PIP_INSTALLS
# Installs truegraph into a new virtual environment outside the checkout, and uses it there. The
# dependencies are borrowed from PYTHON's environment, which saves installing torch again.
set -eu
python=$1
check=$(realpath "$(dirname "$0")/../tests/installed.py")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
unset PYTHONPATH

site() { "$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

"$python" -m venv --without-pip "$folder"
site "$python" >"$(site "$folder/bin/python")/borrowed.pth"
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check "$2"
cd "$folder"
bin/python "$check"
