# shellcheck shell=sh
# $1 counts the versions that will remain: none on removal.
if [ "$1" -eq 0 ]; then
  systemctl --no-reload disable --now hubtether.service hubtether-fleet-sync.service >/dev/null 2>&1 || :
fi
