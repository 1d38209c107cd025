#!/usr/bin/env bash
# Makes sure of the programs that the tests start: the system's, else Debian's, else conda-forge's.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$PWD/.tools/env
policy=/usr/sbin/policy-rc.d
# By their Debian names. Arguments name more.
programs=(postgresql prometheus prometheus-alertmanager chromium glewlwyd "$@")

on_path() {
    for name; do
        if PATH=$PATH:$tools/bin command -v "$name" >/dev/null; then return 0; fi
    done
    return 1
}

is_installed() {
    case $1 in
    postgresql) on_path initdb /usr/lib/postgresql/*/bin/initdb ;;
    prometheus) on_path prometheus ;;
    prometheus-alertmanager) on_path prometheus-alertmanager alertmanager ;;
    glewlwyd) on_path glewlwyd ;;
    etcd-server) on_path etcd ;;
    chromium-headless-shell) on_path chromium-headless-shell ;;
    chromium) on_path chromium-headless-shell chromium chromium-browser google-chrome ;;
    esac
}

missing() {
    for program in "${programs[@]}"; do
        is_installed "$program" || echo "$program"
    done
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

from_debian() {
    on_path apt-get || return 0
    [ "$(id -u)" = 0 ] || on_path sudo || return 0
    echo "Installing with apt-get: $*"
    as_root apt-get update -qq || return 0
    # The tests start their own servers. Debian would start these now, and at every boot.
    if [ ! -e $policy ]; then
        trap 'as_root rm -f $policy' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
        as_root chmod +x $policy
    fi
    for program; do
        packages=("$program")
        if [ "$program" = glewlwyd ]; then # or it would set up a database for itself
            packages+=(dbconfig-no-thanks)
            as_root debconf-set-selections <<<"glewlwyd glewlwyd/config_type select No configuration"
        fi
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq -y --no-install-recommends "${packages[@]}" >/dev/null || continue
        as_root systemctl disable "$program" >/dev/null 2>&1 || true
    done
}

from_conda_forge() {
    on_path micromamba || return 0
    for program; do
        action=create
        [ -d "$tools/conda-meta" ] && action=install
        echo "Installing with micromamba: $program"
        program=${program%-server}
        micromamba $action -q -y -p "$tools" --override-channels -c conda-forge \
            "${program#prometheus-}" || true
    done
}

# The browser tests take half the CPU in Chromium's headless shell, and pass in any Chromium.
if ! is_installed chromium-headless-shell && apt-cache show chromium-headless-shell &>/dev/null; then
    from_debian chromium-headless-shell
fi
for install in from_debian from_conda_forge; do
    wanted=$(missing)
    [ -n "$wanted" ] || exit 0
    # shellcheck disable=SC2086  # one argument for each name
    $install $wanted
done
for program in $(missing); do
    echo "Could not install $program, so its tests will fail. Install it and put it on PATH." >&2
done
