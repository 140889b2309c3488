# shellcheck shell=bash
# Sourced by hack/bench and hack/chaos: a program that drives a cluster, and a cluster for it.
: "${root:?}"

# build_driver KIND NAME builds the Cargo target that drive runs, and the stamp program for its tasks.
# They are built out here, because beside the cluster there may be no route to fetch crates by. Copies are run, so
# that a later build cannot change them under a run.
build_driver() {
  local built programs
  [[ -f $root/dist/image.tar ]] || die "dist/image.tar is missing. Run: make image"
  built=$(cargo build --locked "--$1" "$2" --example stamp --message-format json-render-diagnostics)
  build_csi_driver
  programs=$root/dist/$CADENZA_CLUSTER-programs
  mkdir -p "$programs"
  for target in "$2" stamp; do
    install --strip "$(jq -r --arg name "$target" 'select(.target.name == $name).executable' <<<"$built")" \
      "$programs/$target"
  done
  driver=$programs/$2
  export CADENZA_STAMP=$programs/stamp
}

drive() { "$driver" "$@"; }

drive_on_cluster() { "$root/hack/cluster" exec "$driver" "$@"; }

new_cluster() {
  "$root/hack/cluster" down
  "$root/hack/cluster" up
  "$root/hack/cluster" install
}
