#!/bin/sh
set -e
case $1 in -* | *.conf) set -- redis-server "$@" ;; esac
[ "${1##*/}" = redis-server ] || exec "$@"
if [ "$(id -u)" = 0 ]; then
  chown -hR redis . || echo 'Warning: the data may not be writable' >&2
  exec /usr/bin/setpriv --clear-groups --regid=redis --reuid=redis --no-new-privs \
    --inh-caps=-all --ambient-caps=-all --bounding-set=-all "$0" "$@"
fi
umask 077
# The official build has this as its default.
exec "$@" --protected-mode no
