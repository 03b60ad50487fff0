#!/usr/bin/env bash
# Shows a stuck field on a throwaway control plane, cures it, and proves the cure. Usage: [KEEP=1] demo.sh BINARY
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
binaries=$(cd "$(dirname "$1")" && pwd)
tools=$("$here/tools.sh" "kubernetes-${KUBERNETES_VERSION:-1.34.3}")
PATH=$binaries:$tools:$PATH

say() { printf '\n# %s\n' "$*"; }
show() {
  printf '$ %s\n' "$1"
  eval "$1"
}
end() {
  trap '' INT TERM HUP
  [[ -z ${operator:-} ]] || { kill "$operator" && wait "$operator"; } 2>/dev/null || true
  exec {to_plane}>&-
  wait
}

say "Starting etcd and kube-apiserver on loopback. Your own clusters are not touched."
coproc PLANE { "$here/control-plane.sh"; }
to_plane=${PLANE[1]}
trap end EXIT
trap 'exit 130' INT TERM HUP
read -r KUBECONFIG <&"${PLANE[0]}"
export KUBECONFIG KUBECACHEDIR=${KUBECONFIG%/*}/cache
cd "${KUBECONFIG%/*}"

cat >old.yaml <<'YAML'
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {colour: blue, debug: "true"}
YAML
sed 's/, debug: "true"//' old.yaml >new.yaml
cat >migration.yaml <<'YAML'
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata: {name: web}
spec:
  targets: [{kind: ConfigMap}]
  legacyManagers: [{name: old-tool}]
  targetManager: my-operator
YAML
apply="kubectl apply --server-side --field-manager=my-operator -f new.yaml"
data="kubectl get configmap web -o jsonpath='{.data}{\"\\n\"}'"

say "A ConfigMap is made by a tool that knows nothing of server-side apply."
show "cat old.yaml"
show "kubectl create --field-manager=old-tool -f old.yaml"

say "Later an operator takes over with server-side apply, and drops the key debug. The key stays."
show "cat new.yaml"
show "$apply"
show "$data"
[[ $(eval "$data") == *debug* ]]

say "Why? The old manager still owns it."
show "ssa-migrator audit configmap/web"

say "A migration hands the old manager's fields over. The plan tells what the next apply will then remove."
show "cat migration.yaml"
show "ssa-migrator plan -f migration.yaml"

say "Start the operator, and declare the migration."
show "ssa-migrator crd | kubectl apply --server-side -f -"
show "kubectl wait --for=condition=Established crd/managedfieldsmigrations.ssa-migrator.io"
echo "\$ ssa-migrator run &"
ssa-migrator run --admin-address 127.0.0.1:0 2>operator.log {to_plane}>&- &
operator=$!
show "kubectl apply -f migration.yaml"
show "kubectl wait --for=condition=Ready mfm/web --timeout=60s"
show "kubectl get mfm"

say "Only ownership has changed. Now the same apply removes the key."
show "$data"
show "$apply"
show "$data"
[[ $(eval "$data") == '{"colour":"blue"}' ]]
say "Cured."

if [[ -n ${KEEP:-} ]]; then
  say "The cluster and the operator are still running. In another terminal:"
  echo "export KUBECONFIG=$KUBECONFIG PATH=$binaries:$tools:\$PATH"
  read -r -p "Press Enter to stop them. " || true
else
  say "\`make demo KEEP=1\` leaves the cluster running for you to explore."
fi
