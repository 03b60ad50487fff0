#!/usr/bin/env bash
# Runs the chart's pods on a real kubelet. That runs in an emulated machine, so it touches none of this one's cgroups,
# settings or network, and can reach nothing but the throwaway control plane. Usage: test-node.sh BINARY
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
binary=$(realpath "$1")
for program in qemu-system-x86_64 socat cpio strip apt-get; do
  if ! command -v $program >/dev/null; then
    echo "$program is missing. This needs Debian 12, and: apt-get install qemu-system-x86 socat cpio binutils" >&2
    exit 1
  fi
done
PATH=${binary%/*}:$("$here/tools.sh" kubernetes-1.34.3):$("$here/tools.sh" helm-4):$PATH

say() { printf '\n# %s (%d s)\n' "$*" "$SECONDS"; }
ask_plane() { echo "$1" >&"$to_plane" && read -r _ <&"${PLANE[0]}"; }
end() {
  local status=$?
  trap '' INT TERM HUP
  if ((status != 0)) && [[ -n ${machine:-} ]]; then
    kubectl describe pods -n ssa-migrator | tail -n 40 || true
    kubectl get mfm -o yaml || true
    tail -n 40 node/console.log
  fi >&2
  [[ -z ${machine:-} ]] || kill "$machine" 2>/dev/null || true
  exec {to_plane}>&-
  wait
}

say "Starting a control plane and a node"
coproc PLANE { KUBERNETES_VERSION=1.34.3 WITH_PODS=1 "$here/control-plane.sh"; }
to_plane=${PLANE[1]}
trap end EXIT
trap 'exit 130' INT TERM HUP
read -r KUBECONFIG <&"${PLANE[0]}"
export KUBECONFIG KUBECACHEDIR=${KUBECONFIG%/*}/cache
unset "${!HELM_@}"
cd "${KUBECONFIG%/*}"
ask_plane start-controller-manager
ask_plane start-scheduler
"$here/node/initrd.sh" "$PWD/node" "$binary" local.test/ssa-migrator:test "$KUBECONFIG"
# The address of the Service `kubernetes` leads to our server.
network="user,model=virtio-net-pci,restrict=on,net=10.96.0.0/24"
network+=",guestfwd=tcp:10.96.0.1:443-cmd:socat - TCP:$(grep -o '127.0.0.1:[0-9]*' "$KUBECONFIG")"
qemu-system-x86_64 -accel tcg -cpu max -m 3G -display none -monitor none -serial file:node/console.log -no-reboot \
  -kernel node/kernel -initrd node/initrd -append "console=ttyS0 quiet panic=-1" -nic "$network" </dev/null {to_plane}>&- &
machine=$!
until kubectl get node node >/dev/null 2>&1; do
  kill -0 "$machine"
  ((SECONDS < 600))
  sleep 1
done
kubectl wait node/node --for=condition=Ready --timeout=5m

say "Two pods become Ready under the restricted level"
kubectl create namespace ssa-migrator
kubectl label namespace ssa-migrator pod-security.kubernetes.io/enforce=restricted
helm install ssa-migrator "$here/../charts/ssa-migrator" -n ssa-migrator --wait --timeout 5m --set replicaCount=2 \
  --set image.repository=local.test/ssa-migrator,image.tag=test,image.pullPolicy=Never >/dev/null
kubectl get pods -n ssa-migrator

say "A migration with manifests and a backup cures a failing apply"
# Paused, so that the node is given no pod of it.
workload() { kubectl patch --local -f "$here/demo/$1" -o yaml -p "{\"metadata\":{\"name\":\"$2\"},\"spec\":{\"paused\":true}}"; }
apply() { workload shop.yaml "$1" | kubectl apply --server-side --field-manager=gitops -f -; }
cure() {
  workload chart/templates/web.yaml "$1" | kubectl create --field-manager=helm -f -
  kubectl wait mfm/shop --for=jsonpath="{.status.summary.migrated}=$2" --timeout=3m
  apply "$1"
  kubectl wait mfm/shop --for=jsonpath="{.status.summary.pruned}=$2" --timeout=3m
  kubectl wait mfm/shop --for=condition=Settled --timeout=3m
  [[ $(kubectl set env "deployment/$1" --list) != *DEBUG* ]]
}
workload chart/templates/web.yaml unmigrated | kubectl create --field-manager=helm -f -
if apply unmigrated; then exit 1; fi
kubectl create configmap shop-manifests --from-file=first=<(workload shop.yaml first) --from-file=second=<(workload shop.yaml second)
kubectl apply -f "$here/demo/migration.yaml"
kubectl patch mfm shop --type merge -p '{"spec": {"mode": "Migrate"}}'
cure first 1
ssa-migrator restore shop --path '.spec.template.spec.containers[*].env'
[[ $(kubectl set env deployment/first --list) == *DEBUG=true* ]]

say "After a rolling restart, a new pod leads and goes on"
leader() { kubectl get lease ssa-migrator -n ssa-migrator -o jsonpath='{.spec.holderIdentity}'; }
before=$(leader)
kubectl rollout restart deployment/ssa-migrator -n ssa-migrator
kubectl rollout status deployment/ssa-migrator -n ssa-migrator --timeout=5m
cure second 2
[[ $(leader) != "$before" ]]
[[ $(kubectl get pods -n ssa-migrator -o jsonpath='{..restartCount}') != *[1-9]* ]]
kubectl get pods -n ssa-migrator
kubectl get mfm
say "Passed"
