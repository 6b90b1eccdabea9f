#!/bin/sh
# usage: require.sh DEBIAN_PACKAGE...
# Makes sure that the machine has what each package provides, however it was installed. As root on
# a system with apt it installs what is missing; anywhere else it says what to install, and fails.
set -eu

on_path() { command -v "$1" >/dev/null; }

is_present() {
    case $1 in
    gcc) on_path "${CC:-cc}" ;;
    python3-venv) "${PYTHON:-python3}" -c 'import ensurepip' 2>/dev/null ;;
    python3-dev) "${PYTHON:-python3}" -c 'import os, sys, sysconfig
sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' ;;
    libcmocka-dev) pkg-config --exists cmocka 2>/dev/null ;;
    wine64) [ -x /usr/lib/wine/wine64 ] || on_path wine64 ;;
    gcc-mingw-w64-x86-64-win32) on_path x86_64-w64-mingw32-gcc ;;
    graphviz) on_path dot ;;
    chromium-driver) on_path chromedriver ;;
    libclang-rt-dev) ls "$(clang --print-runtime-dir 2>/dev/null)"/libclang_rt.fuzzer* >/dev/null 2>&1 ;;
    *) on_path "$1" ;;
    esac
}

missing=
for package in "$@"; do
    is_present "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" != 0 ] || ! on_path apt-get; then
    echo "These are missing. Install them, and run make again. On Debian:" >&2
    echo "    sudo apt-get install$missing" >&2
    exit 1
fi
echo "Installing with apt:$missing"
apt-get -qq update
# shellcheck disable=SC2086 # one word for each package
DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install \
    --no-install-recommends $missing >/dev/null
