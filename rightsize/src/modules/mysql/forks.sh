# Works on forks. It runs beside the server, since each command from outside takes an engine long.
#
#   rightsize-parts        a line for each part of a fork: see `survey.rs`
#   rightsize-account.sql  makes an account like the server's own
#   FORK.held              the survey from before the test that has the fork
#   FORK.used              the same once that test has ended; renaming it takes the fork
#   FORK.account           its account, and then the id of the session that dropped that
set -e
client=$1 user=$2 action=$3 fork=$4 new_account=$5
used_limit=16
export LC_ALL=C
cd /var/lib/mysql

sql() {
  "$client" --user="$user" --default-character-set=utf8mb4 --batch --skip-column-names --binary-mode --comments "$@"
}

# Prints a field of the lines of some parts, or of all.
field() {
  awk -F '\t' -v field="$1" -v parts=" $2 " 'parts == "  " || index(parts, " " $1 " ") { print $field }' rightsize-parts
}

# Adds the survey of some parts, or of all, to a file, and lets the new account in.
survey_and_open() {
  echo "$new_account" >"$fork.account"
  {
    echo "set @is_first = true; select 'rightsize part', 'none';"
    field 4 "$2"
    field 3 "$2"
    sed "s/@ACCOUNT/$new_account/g" rightsize-account.sql
  } | sql "$fork" >>"$1"
  sql --user="$new_account" --execute='do 0'
  mv "$1" "$fork.held"
}

enrol() {
  [ -e rightsize-parts ]
  survey_and_open "$fork.new"
}

# Prints the parts in which the second survey differs from the first, whose last word on each part counts.
changed_parts() {
  awk -F '\t' '
    FNR == 1 { part = 0 }
    $1 == "rightsize part" { part = $2; if (FILENAME == ARGV[1]) before[part] = 0 }
    FILENAME == ARGV[1] { lines[part, ++before[part]] = $0; next }
    lines[part, ++after[part]] "" != $0 "" { differs[part] = 1 }
    END { for (part in after) if (part in differs || after[part] != before[part]) printf "%s ", part }' "$@"
}

renew() {
  read -r account dropped_by <"$fork.account"
  # A session that was logging in when its account was dropped may have got in.
  { echo "select id from information_schema.processlist where id <> connection_id() and (db = '$fork'
      or user = '$account' or user = 'unauthenticated user' and id < $dropped_by);"; field 3; } |
    sql "$fork" >"$fork.new"
  changed=$(changed_parts "$fork.held" "$fork.new")
  case " $changed" in *" 0 "*) exit ;; esac
  if [ -n "$changed" ]; then
    field 2 "0 $changed" | while read -r start length; do
      dd if=rightsize-template.sql bs=64K iflag=skip_bytes,count_bytes skip="$start" count="$length" 2>/dev/null
    done >"$fork.sql"
    sql "$fork" <"$fork.sql"
  fi
  survey_and_open "$fork.new" "0 $changed"
}

# Prints the name of a used fork that is now as a new one, if there is any.
recycle() {
  for used in rz_fork_*.used; do
    fork=${used%.used}
    mv "$used" "$fork.held" 2>/dev/null || continue
    trap remove EXIT
    renew
    trap - EXIT
    echo "$fork"
    return
  done
}

# Drops the fork's account, and ends each session that has that or is in the fork.
shut_out() {
  account=
  [ ! -e "$fork.account" ] || read -r account dropped_by <"$fork.account"
  sessions=$(sql --execute="${account:+drop user if exists $account;} select connection_id();
    select id, if(user = '${account:-$fork}', 'own', 'stranger') from information_schema.processlist
    where db = '$fork' or user = '${account:-$fork}'")
  kills=$(echo "$sessions" | awk 'NR > 1 { print "kill " $1 ";" }')
  # Some may have left by now.
  [ -z "$kills" ] || echo "$kills" | sql --force 2>/dev/null || true
}

take_back() {
  shut_out
  set -- rz_fork_*.used
  # A stranger knows the fork's name and another login, and could come again.
  if [ -e "$fork.held" ] && [ $# -lt $used_limit ] && [ "${sessions#*stranger}" = "$sessions" ]; then
    echo "$account ${sessions%%[!0-9]*}" >"$fork.account"
    mv "$fork.held" "$fork.used"
  else
    drop
  fi
}

remove() {
  shut_out
  drop
}

drop() {
  sql --execute="drop database if exists $fork"
  rm -f "$fork".*
}

discard_used() {
  for file in rz_fork_*.used; do
    fork=${file%.used}
    [ ! -e "$file" ] || drop
  done
  rm -f rightsize-parts rz_fork_*.held
}

log_each_account_in() {
  for account in "$user" $(cut -d ' ' -f 1 rz_fork_*.account 2>/dev/null); do
    sql --user="$account" --execute='do 0' || true
  done
}

"$action"
