# The steps from which the scripts beside this one make an image.
set -euo pipefail
umask 022

if [[ $EUID != 0 ]] || ! command -v mmdebstrap >/dev/null; then
  echo 'building the stand-in images needs root and `mmdebstrap`' >&2
  echo 'hint: with a registry in reach, use `cargo xtask test --official`' >&2
  exit 1
fi

here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: $0 DIR}"
out=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
debian=$work/debian
path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# Starts the image named $1 in $root, with BusyBox alone.
begin() {
  root=$work/$1
  mkdir -p "$root"/{bin,etc,home,root,run,tmp,usr/bin,usr/local/bin,var,www}
  chmod 1777 "$root/tmp"
  ln -s ../run "$root/var/run"
  cp "$debian/bin/busybox" "$root/bin/"
  local applet
  for applet in $("$root/bin/busybox" --list); do
    [[ $applet == busybox ]] || ln "$root/bin/busybox" "$root/bin/$applet"
  done
  ln -s /bin/env "$root/usr/bin/env"
  printf 'root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >"$root/etc/passwd"
  printf 'root:x:0:\nnogroup:x:65534:\n' >"$root/etc/group"
}

# Copies paths from Debian's tree, with the shared libraries that the programs among them need.
take() {
  (
    cd "$debian"
    cp -a --parents "${@#/}" "$root"
    find "${@#/}" -type f \( -executable -o -name '*.so' \) |
      while read -r file; do
        if grep -qF libc.so "$file"; then chroot . /usr/bin/ld.so --list "/$file"; fi
      done |
      sed -n 's|[^/]*\(/[^ ]*\).*|\1|p' | sort -u |
      while read -r library; do
        mkdir -p "$root${library%/*}"
        chroot . /bin/busybox cat "$library" >"$root$library"
        chmod 755 "$root$library"
      done
  )
}

# Adds $1-entrypoint.sh.
enter_with() {
  install "$here/$1-entrypoint.sh" "$root/usr/local/bin/docker-entrypoint.sh"
}

# Adds user $1 with id $2, whose home $3 is to hold the data, and the entrypoint that becomes it:
# $4's, or else $1's.
serve_as() {
  echo "$1:x:$2:$2::$3:/bin/sh" >>"$root/etc/passwd"
  echo "$1:x:$2:" >>"$root/etc/group"
  install -d -o "$2" -g "$2" "$root$3"
  enter_with "${4:-$1}"
  if grep -q setpriv "$root/usr/local/bin/docker-entrypoint.sh"; then
    # BusyBox's own cannot change the user.
    take /usr/bin/setpriv
  else
    install "$debian/usr/sbin/gosu" "$root/usr/local/bin/"
  fi
}

# Adds what each version of PostgreSQL has beside its programs. $1 is its sample of settings.
serve_postgres() {
  # Without it, `initdb` reads every zone to find the machine's.
  ln -s /usr/share/zoneinfo/UTC "$root/etc/localtime"
  take /bin/bash /usr/bin/locale /usr/lib/locale/C.utf8
  serve_as postgres 70 /var/lib/postgresql
  chmod 1777 "$root/var/lib/postgresql"
  install -d -o 70 -g 70 -m 3777 "$root/run/postgresql"
  mkdir "$root/docker-entrypoint-initdb.d"
  echo "listen_addresses = '*'" >>"$root$1"
}

# Packs $root under the name $1, with the image configuration $2.
finish() {
  local name=${1##*/} pack=$root.pack layer config
  name=${name/:/-}
  mkdir "$pack"
  tar -C "$root" --numeric-owner --sort=name -cf "$pack/layer.tar" .
  layer=$(sha256sum <"$pack/layer.tar" | cut -c-64)
  printf '{"architecture":"%s","os":"linux","config":%s,"history":[{"created":"1970-01-01T00:00:00Z"}],"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(dpkg --print-architecture)" "$2" "$layer" >"$pack/config"
  config=$(sha256sum <"$pack/config" | cut -c-64).json
  mv "$pack/config" "$pack/$config"
  printf '[{"Config":"%s","RepoTags":["%s"],"Layers":["layer.tar"]}]' "$config" "$1" >"$pack/manifest.json"
  tar -C "$pack" -cf "$out/$name.partial" manifest.json "$config" layer.tar
  mv "$out/$name.partial" "$out/$name.tar"
}
