#!/usr/bin/env bash
# Tells the README's story on a throwaway control plane: a failing apply, its cure, and a value put back.
# Usage: [KEEP=1] demo.sh BINARY
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
binaries=$(cd "$(dirname "$1")" && pwd)
tools=$("$here/tools.sh" "kubernetes-${KUBERNETES_VERSION:-1.34.3}")
tools=$tools:$("$here/tools.sh" helm-3)
PATH=$binaries:$tools:$PATH

say() { printf '\n# %s\n' "$*"; }
show() {
  printf '$ %s\n' "$1"
  eval "$1" 2>&1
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
unset "${!HELM_@}"
cd "${KUBECONFIG%/*}"
cp -R "$here"/demo/* .

apply="kubectl apply --server-side --field-manager=gitops -f shop.yaml"
variables="kubectl set env deployment/web --list"

say "Helm 3 installs a Deployment."
show "cat chart/templates/web.yaml"
show "helm install shop ./chart >/dev/null"

say "Later it moves to GitOps, with another probe and without DEBUG. The first server-side apply fails."
show "cat shop.yaml"
if show "$apply"; then exit 1; fi

say "Why? Helm still owns the old probe, so it stays beside the new one."
show "ssa-migrator audit --manifests shop.yaml --to gitops"

say "A migration hands Helm's fields over. The plan tells what the apply will then remove."
show "cat migration.yaml"
show "ssa-migrator plan -f migration.yaml --manifests shop.yaml"

say "Start the operator. On a real cluster, the chart does this."
show "ssa-migrator crd | kubectl apply --server-side -f -"
show "kubectl wait --for=condition=Established crd/managedfieldsmigrations.ssa-migrator.io"
echo "\$ ssa-migrator run &"
ssa-migrator run --admin-address 127.0.0.1:0 2>operator.log {to_plane}>&- &
operator=$!

say "Declare the migration. Only ownership changes, and the same apply then succeeds."
show "kubectl create configmap shop-manifests --from-file shop.yaml"
show "kubectl apply -f migration.yaml"
show "kubectl wait --for=condition=Ready mfm/shop"
show "$apply"
show "kubectl wait --for=condition=Settled mfm/shop"

say "It took what the plan had named, and nothing else."
show "kubectl get mfm"
show "ssa-migrator status shop"
show "$variables"
[[ $($variables) != *DEBUG* ]]

say "DEBUG was needed after all. The backup has it, and later applies leave it alone."
show "ssa-migrator restore shop --path '.spec.template.spec.containers[*].env'"
show "$apply"
show "$variables"
[[ $($variables) == *DEBUG=true* ]]

if [[ -n ${KEEP:-} ]]; then
  say "The cluster and the operator are still running. In another terminal:"
  echo "export KUBECONFIG=$KUBECONFIG PATH=$binaries:$tools:\$PATH"
  read -r -p "Press Enter to stop them. " || true
else
  say "\`make demo KEEP=1\` leaves the cluster running for you to explore."
fi
