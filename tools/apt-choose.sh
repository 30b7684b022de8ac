#!/usr/bin/env bash
# Prints the versions of LLVM and of Boost to use, out of those that apt offers. For example: 19 1.81
set -euo pipefail

tested_llvm=19 # Another major formats differently, and warns of other things.
oldest_llvm=18
oldest_boost=1.81

packages=$(apt-cache search --names-only '^(clang-|lld-|libclang-rt-|libboost)[0-9]' | cut -d ' ' -f 1)

is_offered() { grep -qxF "$1" <<<"$packages"; }
is_installed() { [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }

# versions PATTERN OLDEST: the versions that the pattern's group finds in the packages' names, from OLDEST upwards.
versions() {
  local version
  sed -nE "s/^$1\$/\1/p" <<<"$packages" | sort --version-sort | while read -r version; do
    if dpkg --compare-versions "$version" ge "$2"; then echo "$version"; fi
  done
}

# The tested major, or else the newest. Its linker and its sanitizers' runtime must be offered too.
llvm=
for version in $(versions 'clang-([0-9]+)' $oldest_llvm); do
  if is_offered "lld-$version" && is_offered "libclang-rt-$version-dev"; then llvm=$version; fi
  [[ $llvm != "$tested_llvm" ]] || break
done

# The installed one, since another would remove it; or else the oldest, which is the nearest to the tested one.
boost=
for version in $(versions 'libboost([0-9.]+)-dev' $oldest_boost); do
  if [[ -z $boost ]] || is_installed "libboost$version-dev"; then boost=$version; fi
done

[[ -n $llvm ]] || echo "apt offers no clang $oldest_llvm or later; Debian 12 and Ubuntu 24.04 do." >&2
[[ -n $boost ]] || echo "apt offers no Boost $oldest_boost or later; Debian 12 and Ubuntu 24.04 do." >&2
[[ -n $llvm && -n $boost ]] || exit 1
echo "$llvm $boost"
