#!/bin/sh
set -e
case $1 in -*) set -- valkey-server "$@" ;; esac
if [ "$1" = valkey-server ]; then
  if [ "$(id -u)" = 0 ]; then
    chown -R valkey .
    exec gosu valkey "$0" "$@"
  fi
  # The official build has this as its default.
  exec "$@" --protected-mode no
fi
exec "$@"
