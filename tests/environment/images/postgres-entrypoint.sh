#!/bin/bash
set -eo pipefail
[[ $1 == -* ]] && set -- postgres "$@"
[[ $1 == postgres ]] || exec "$@"

for name in POSTGRES_{USER,PASSWORD,DB,INITDB_ARGS}; do
  file=${name}_FILE
  [[ ${!file} ]] || continue
  [[ -z ${!name} ]] || { echo "Error: $name and $file exclude each other" >&2; exit 1; }
  export "$name=$(cat "${!file}")"
  unset "$file"
done

mkdir -p "$PGDATA"
chmod 700 "$PGDATA" || true
if [[ $(id -u) == 0 ]]; then
  find "$PGDATA" /var/run/postgresql ! -user postgres -exec chown postgres {} +
  exec gosu postgres "$0" "$@"
fi

if [[ ! -s $PGDATA/PG_VERSION ]]; then
  export POSTGRES_USER=${POSTGRES_USER:-postgres}
  export POSTGRES_DB=${POSTGRES_DB:-$POSTGRES_USER}
  export PGPASSWORD=$POSTGRES_PASSWORD
  auth=${POSTGRES_HOST_AUTH_METHOD:-scram-sha-256}
  if [[ -z $POSTGRES_PASSWORD && $auth != trust ]]; then
    echo "Error: set POSTGRES_PASSWORD, or POSTGRES_HOST_AUTH_METHOD=trust" >&2
    exit 1
  fi
  old=/var/lib/postgresql/data
  if [[ $PGDATA == */$PG_MAJOR/docker ]] && { [[ -s $old/PG_VERSION ]] || grep -q " $old " /proc/mounts; }; then
    echo "Error: $old holds data or a mount, but this version keeps its data in $PGDATA" >&2
    exit 1
  fi
  initdb --username="$POSTGRES_USER" --pwfile=<(echo "${POSTGRES_PASSWORD:-unused}") $POSTGRES_INITDB_ARGS
  echo "host all all all $auth" >>"$PGDATA/pg_hba.conf"

  # A first server, on the Unix socket only, which also logs that it is ready.
  PGUSER=$POSTGRES_USER pg_ctl -o "$(printf '%q ' "${@:2}" -c listen_addresses=)" -w start
  sql() { psql -v ON_ERROR_STOP=1 --no-psqlrc --username="$POSTGRES_USER" "$@"; }
  [[ $POSTGRES_DB == postgres ]] || sql --dbname=postgres -v db="$POSTGRES_DB" <<<'CREATE DATABASE :"db"'
  for file in /docker-entrypoint-initdb.d/*; do
    case $file in
      *.sh) if [[ -x $file ]]; then "$file"; else . "$file"; fi ;;
      *.sql) sql --dbname="$POSTGRES_DB" --file="$file" ;;
      *.sql.gz) gunzip -c "$file" | sql --dbname="$POSTGRES_DB" ;;
    esac
  done
  pg_ctl -m fast -w stop
fi
exec "$@"
