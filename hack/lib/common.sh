# shellcheck shell=bash
# Sourced by every script in hack/: where things are, and how to fail.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
tools=$(realpath -m "${CADENZA_TOOLS:-$root/.tools}")
export CADENZA_TOOLS=$tools PATH=$tools/bin:$PATH:/usr/sbin:/sbin

say() { echo "==> $*" >&2; }

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Prints the comment that opens the running script.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
  exit 2
}

has() { command -v "$1" >/dev/null; }

# await WHAT CMD...: retries CMD for three minutes.
await() {
  local deadline=$((SECONDS + 180)) output
  until output=$("${@:2}" 2>&1); do
    ((SECONDS < deadline)) || die "timed out waiting for $1${output:+: $output}"
    sleep 0.5
  done
}

# busybox_root FOLDER: makes the smallest root file system in which a shell script runs.
busybox_root() {
  local applet
  mkdir -p "$1"/{bin,etc,tmp}
  chmod 1777 "$1/tmp"
  install "$(command -v busybox)" "$1/bin/busybox"
  for applet in $(busybox --list); do [[ $applet == busybox ]] || ln -s busybox "$1/bin/$applet"; done
  printf '%s\n' root:x:0:0::/:/bin/sh nobody:x:65534:65534::/:/bin/false >"$1/etc/passwd"
  printf '%s\n' root:x:0: nobody:x:65534: >"$1/etc/group"
}

# Builds the tests' CSI driver into dist/. It is static, so it runs on a node.
build_csi_driver() {
  cargo build --quiet --locked --example csi-driver
  install -D --strip "${CARGO_TARGET_DIR:-$root/target}/$(rustc --print host-tuple)/debug/examples/csi-driver" "$root/dist/csi-driver"
}
