# shellcheck shell=sh
# The user, the group or both may have been made beforehand, to give them fixed ids.
add_account() {
  getent group "$1" >/dev/null || groupadd --system "$1" || exit
  getent passwd "$1" >/dev/null ||
    useradd --system --gid "$1" --home-dir "/var/lib/$1" --shell /sbin/nologin --comment "$2" "$1" || exit
  # Only commands run as the user need this, as the unit sets the group itself. It fails for a group kept in LDAP.
  id --name --groups "$1" | tr ' ' '\n' | grep -qx "$1" || gpasswd --add "$1" "$1" || :
}
add_account hubtether "hubtether agent"
add_account hubtether-sync "hubtether fleet sync"
