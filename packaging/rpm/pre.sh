# shellcheck shell=sh
getent passwd hubtether >/dev/null ||
  useradd --system --user-group --home-dir /var/lib/hubtether --shell /sbin/nologin \
    --comment "hubtether agent" hubtether
