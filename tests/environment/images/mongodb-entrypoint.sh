#!/bin/sh
set -e
case $1 in -*) set -- mongod "$@" ;; esac
[ "$1" = mongod ] || exec "$@"
if [ "$(id -u)" = 0 ]; then
  chown -R mongodb /data/db
  exec gosu mongodb "$0" "$@"
fi

# The scripts get a first server on the loopback. It keeps a `--replSet`, but not the replica set of a file.
start_first_server() {
  for word; do
    shift
    case $word in
      --bind_ip*) ;;
      --config=*) sed '/^replication:/,/^[^ ]/{/^replication:/d; /^ /d}' "${word#*=}" >/tmp/first.conf ;;
      *) set -- "$@" "$word" ;;
    esac
  done
  [ ! -s /tmp/first.conf ] || set -- "$@" --config=/tmp/first.conf
  "$@" --fork --logpath=/tmp/first.log
}
scripts=$(ls /docker-entrypoint-initdb.d/*.sh 2>/dev/null || true)
if [ "$scripts" ] && [ ! -e /data/db/WiredTiger ]; then
  start_first_server "$@"
  for script in $scripts; do . "$script"; done
  mongod --shutdown --dbpath=/data/db
fi
case $* in *--bind_ip*) exec "$@" ;; esac
exec "$@" --bind_ip_all
