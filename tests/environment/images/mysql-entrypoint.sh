#!/bin/sh
# For MySQL and MariaDB.
set -e
if command -v mariadbd >/dev/null; then client=mariadb; else client=mysql; fi
case $1 in -*) set -- "${client}d" "$@" ;; esac
[ "$1" = "${client}d" ] || exec "$@"

if [ "$MYSQL_PASSWORD" ] && [ "$MYSQL_PASSWORD_FILE" ]; then
  echo "Error: MYSQL_PASSWORD and MYSQL_PASSWORD_FILE exclude each other" >&2
  exit 1
fi
if [ "$(id -u)" = 0 ]; then
  chown -hR mysql /var/lib/mysql
  exec gosu mysql "$0" "$@"
fi
[ ! -d /var/lib/mysql/mysql ] || exec "$@"

if [ -z "$MYSQL_ROOT_PASSWORD" ] || [ "$MYSQL_USER" = root ]; then
  echo "Error: set MYSQL_ROOT_PASSWORD, and a MYSQL_USER other than root" >&2
  exit 1
fi
if [ $client = mysql ]; then
  "$@" --initialize-insecure
else
  (shift && mariadb-install-db --datadir=/var/lib/mysql --rpm --cross-bootstrap --skip-test-db \
    --auth-root-authentication-method=normal "$@")
fi

# A first server, on the Unix socket only, which also logs that it is ready.
"$@" --skip-networking &
until $client --user=root --execute='do 1' 2>/dev/null; do
  kill -0 $!
  sleep 0.1
done
$client --user=root <<END
alter user root@localhost identified by '$MYSQL_ROOT_PASSWORD';
create user root@'%' identified by '$MYSQL_ROOT_PASSWORD';
grant all on *.* to root@'%' with grant option;
create database \`$MYSQL_DATABASE\`;
${MYSQL_USER:+create user '$MYSQL_USER'@'%' identified by '$MYSQL_PASSWORD';}
${MYSQL_USER:+grant all on \`$MYSQL_DATABASE\`.* to '$MYSQL_USER'@'%';}
shutdown;
END
wait $!
exec "$@"
