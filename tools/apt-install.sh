#!/usr/bin/env bash
# Installs those of the given Debian packages that are missing, and leaves no server running or enabled.
# Usage: tools/apt-install.sh PACKAGE...
#        tools/apt-install.sh --update    Only fetches the package lists.
set -euo pipefail

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian, so these must be installed by hand: $*" >&2
  exit 0
fi

if [[ ${1:-} == --update ]]; then
  ((EUID == 0)) || exec sudo apt-get -qq update
  exec apt-get -qq update
fi

missing=()
for package in "$@"; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
    missing+=("$package")
done
((${#missing[@]})) || exit 0

if ((EUID != 0)); then
  echo "Using sudo to install: ${missing[*]}" >&2
  exec sudo "$0" "${missing[@]}"
fi

# Debian starts a server as it installs it, unless this hook says no.
hook=/usr/sbin/policy-rc.d
if [[ ! -e $hook ]]; then
  trap 'rm -f "$hook"' EXIT
  printf '#!/bin/sh\nexit 101\n' >"$hook"
  chmod +x "$hook"
fi

export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}"

# It also enables the server for the next boot.
for package in "${missing[@]}"; do
  case $package in
    etcd-server | prometheus | docker-registry) update-rc.d "${package%-server}" disable ;;
  esac
done
