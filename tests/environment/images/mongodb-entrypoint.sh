#!/bin/sh
set -e
case $1 in -*) set -- mongod "$@" ;; esac
[ "$1" = mongod ] || exec "$@"
if [ "$(id -u)" = 0 ]; then
  chown -R mongodb /data/db
  exec gosu mongodb "$0" "$@"
fi
case $* in *--bind_ip*) exec "$@" ;; esac
exec "$@" --bind_ip_all
