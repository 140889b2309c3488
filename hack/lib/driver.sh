# shellcheck shell=bash
# Sourced by hack/bench and hack/chaos: the driver in benches/, and a cluster for it.
: "${root:?}"

# Built out here, because beside the cluster there may be no route to fetch crates by. Copies are run, so that a
# later build cannot change them under a run.
build_driver() {
  local built
  [[ -f $root/dist/image.tar ]] || die "dist/image.tar is missing. Run: make image"
  built=$(cargo build --locked --bench bench --example stamp --message-format json-render-diagnostics)
  programs=$root/dist/$CADENZA_CLUSTER-programs
  mkdir -p "$programs"
  for target in bench stamp; do
    install --strip "$(jq -r --arg name $target 'select(.target.name == $name).executable' <<<"$built")" \
      "$programs/$target"
  done
  export CADENZA_STAMP=$programs/stamp
}

drive() { "$programs/bench" "$@"; }

drive_on_cluster() { "$root/hack/cluster" exec "$programs/bench" "$@"; }

new_cluster() {
  "$root/hack/cluster" down
  "$root/hack/cluster" up
  "$root/hack/cluster" install
}
