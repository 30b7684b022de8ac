# shellcheck shell=sh
# A fresh install neither enables nor starts the services: they have no hubs yet.
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
fi
