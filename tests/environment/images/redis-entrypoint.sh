#!/bin/sh
# For Redis 7 and Valkey.
set -e
if command -v valkey-server >/dev/null; then name=valkey; else name=redis; fi
case $1 in -* | *.conf) set -- $name-server "$@" ;; esac
[ "$1" = $name-server ] || exec "$@"
if [ "$(id -u)" = 0 ]; then
  chown -hR $name .
  exec /usr/bin/setpriv --clear-groups --regid=$name --reuid=$name "$0" "$@"
fi
umask 077
# The official build has this as its default.
exec "$@" --protected-mode no
