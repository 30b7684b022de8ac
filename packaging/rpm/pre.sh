# shellcheck shell=sh
# The user, the group or both may have been made beforehand, to give them fixed ids.
getent group hubtether >/dev/null || groupadd --system hubtether || exit
getent passwd hubtether >/dev/null ||
  useradd --system --gid hubtether --home-dir /var/lib/hubtether --shell /sbin/nologin \
    --comment "hubtether agent" hubtether || exit
# Only commands run as the user need this, as the unit sets the group itself. It fails for a group kept in LDAP.
id --name --groups hubtether | tr ' ' '\n' | grep -qx hubtether || gpasswd --add hubtether hubtether || :
