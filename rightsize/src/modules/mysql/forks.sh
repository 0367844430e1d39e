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
in_dump=2 survey=3 after_load=4 # the fields of a part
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
    field $after_load "$2"
    field $survey "$2"
    sed "s/@ACCOUNT/$new_account/g" rightsize-account.sql
    # The session outlasts its client for a moment, and would pass for a stranger's.
    echo "use information_schema;"
  } | sql "$fork" >>"$1"
  sql --user="$new_account" --execute='do 0'
  mv "$1" "$fork.held"
}

enrol() {
  [ -e rightsize-parts ]
  survey_and_open "$fork.new"
}

# Prints the parts in which the second survey differs from the first, whose last word on each part counts.
# `7.size` is a piece of part 7.
changed_parts() {
  awk -F '\t' '
    FNR == 1 { part = 0 }
    $1 == "rightsize part" { part = $2; if (FILENAME == ARGV[1]) before[part] = 0 }
    FILENAME == ARGV[1] { lines[part, ++before[part]] = $0; next }
    lines[part, ++after[part]] "" != $0 "" { differs[part] = 1 }
    END { for (part in after) if (part in differs || after[part] != before[part]) printf "%d ", part }' "$@"
}

renew() {
  read -r account dropped_by <"$fork.account"
  # A session that was logging in when its account was dropped may have got in.
  { echo "select id from information_schema.processlist where id <> connection_id() and (db = '$fork'
      or user = '$account' or user = 'unauthenticated user' and id < $dropped_by);"; field $survey; } |
    sql "$fork" >"$fork.new"
  changed=$(changed_parts "$fork.held" "$fork.new")
  # The caller's trap then removes it.
  case " $changed" in *" 0 "*) exit ;; esac
  if [ -n "$changed" ]; then
    field $in_dump "0 $changed" | while read -r start length; do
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
    # A transaction that its last test has prepared would hold the drop up for ever.
    trap 'shut_out; drop "set lock_wait_timeout = 1, innodb_lock_wait_timeout = 1;"' EXIT
    renew
    trap - EXIT
    echo "$fork"
    return
  done
}

# Runs some SQL, and then ends each session that has the fork's account or is in the fork.
end_sessions() {
  sessions=$(sql --execute="$1 select connection_id();
    select id, if(user = '${account:-$fork}', 'own', 'stranger') from information_schema.processlist
    where db = '$fork' or user = '${account:-$fork}'") || return
  # A stranger knows the fork's name and another login, and could come again.
  case $sessions in *stranger*) is_fit=false ;; esac
  end $(echo "$sessions" | awk 'NR > 1 { print $1 }')
}

# Kills sessions, of which some may have left by now. A killed one stays listed until it has rolled
# back, for which this waits a few seconds at most.
end() {
  [ $# -gt 0 ] || return 0
  first=$(printf 'kill %s;\n' "$@") rounds=0
  left="select id from information_schema.processlist where command = 'Killed' and id in ($(printf '%s,' "$@") 0);"
  while [ -n "$(printf '%s\n' "$first" "$left" | sql --force 2>/dev/null)" ] && [ $((rounds += 1)) -lt 150 ]; do
    first='do sleep(0.02);'
  done
}

shut_out() {
  account= is_fit=true
  [ ! -e "$fork.account" ] || read -r account dropped_by <"$fork.account"
  # First too, since a session may hold a lock for which the next statement would wait.
  end_sessions
  [ -z "$account" ] || end_sessions "drop user if exists $account;" || is_fit=false
}

take_back() {
  shut_out
  set -- rz_fork_*.used
  if $is_fit && [ -e "$fork.held" ] && [ $# -lt $used_limit ]; then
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
  sql --execute="$1 drop database if exists $fork"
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
