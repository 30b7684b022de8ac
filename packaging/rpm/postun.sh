# shellcheck shell=sh
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  # A version remains, so this is the end of an upgrade.
  if [ "$1" -ge 1 ]; then
    systemctl try-restart hubtether.service hubtether-fleet-sync.service || :
  fi
fi
