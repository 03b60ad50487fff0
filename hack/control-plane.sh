#!/usr/bin/env bash
# Runs etcd and kube-apiserver on free loopback ports for as long as standard input stays open, so that
# nothing outlives the caller, however the caller ends.
#
# Prints the path of an administrator's kubeconfig once the server is ready. Then takes one command a
# line, and answers each with "done": kill-apiserver, "start-apiserver [VERSION]", start-controller-manager,
# start-scheduler, compact, and "put KEY FILE", which stores in etcd what the server would no longer accept.
#
#   KUBERNETES_VERSION  1.34.3 (default) or 1.29.4
#   ETCD_FSYNC=1        sync to disk as a real cluster does
#   WITH_PODS=1         give pods their ServiceAccount's token, which needs the controller manager
#   Arguments go to kube-apiserver.
set -euo pipefail

bin=$("$(dirname "${BASH_SOURCE[0]}")/tools.sh" "kubernetes-${KUBERNETES_VERSION:-1.34.3}")
apiserver_arguments=("$@")
[[ -n ${WITH_PODS:-} ]] || apiserver_arguments+=(--disable-admission-plugins=ServiceAccount)
dir=$(mktemp -d "${TMPDIR:-/tmp}/ssa-migrator-cluster.XXXXXX")
export KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$dir/cache
unset KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT

stop_servers() {
  local pid
  for pid in $(jobs -p); do kill -9 "$pid" || true; done
  wait
} 2>/dev/null
trap 'trap "" INT TERM HUP; exec 2>/dev/null; stop_servers; rm -rf "$dir"' EXIT
trap 'exit 1' INT TERM HUP PIPE

# Below the range that the kernel hands to outgoing connections.
free_port() {
  local port
  while port=$((15000 + RANDOM % 17000)) && (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do :; done
  echo "$port"
}

start_etcd() {
  local peer fsync=--unsafe-no-fsync
  peer=http://127.0.0.1:$(free_port)
  [[ -z ${ETCD_FSYNC:-} ]] || fsync=--unsafe-no-fsync=false
  "$bin/etcd" --data-dir "$dir/etcd" --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer" \
    --quota-backend-bytes 8000000000 "$fsync" </dev/null >"$dir/etcd.log" 2>&1 &
  etcd_pid=$!
}

start_apiserver() {
  "$bin/kube-apiserver" --etcd-servers="$etcd" --cert-dir="$dir" --bind-address=127.0.0.1 \
    --advertise-address=127.0.0.1 --secure-port="$port" --endpoint-reconciler-type=none \
    --service-cluster-ip-range=10.96.0.0/16 --service-account-key-file="$dir/accounts.key" \
    --service-account-signing-key-file="$dir/accounts.key" --service-account-issuer=https://kubernetes.default.svc \
    --token-auth-file="$dir/tokens" --authorization-mode=RBAC \
    "${apiserver_arguments[@]}" </dev/null >"$dir/apiserver.log" 2>&1 &
  apiserver_pid=$!
  local deadline=$((SECONDS + 120))
  until "$bin/kubectl" get --request-timeout=5s --raw /readyz >/dev/null 2>&1; do
    jobs -rp | grep -x "$etcd_pid" >/dev/null || return 1
    jobs -rp | grep -x "$apiserver_pid" >/dev/null && ((SECONDS < deadline)) || return 1
    sleep 0.3
  done
}

start() {
  etcd=http://127.0.0.1:$(free_port)
  port=$(free_port)
  cat >"$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
current-context: local
clusters: [{name: local, cluster: {server: "https://127.0.0.1:$port", certificate-authority: "$dir/apiserver.crt"}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: local, context: {cluster: local, user: admin}}]
YAML
  start_etcd
  start_apiserver
}

token=$("$bin/openssl" rand -hex 16)
echo "$token,admin,admin,system:masters" >"$dir/tokens"
"$bin/openssl" genrsa -out "$dir/accounts.key" 2048 2>/dev/null

# Another process can take a port between our look and the server's bind.
attempts=0
until start; do
  stop_servers
  if ((++attempts == 3)); then
    echo "The control plane did not start:" >&2
    tail -n 20 "$dir"/*.log >&2
    exit 1
  fi
  rm -rf "$dir/etcd"
done
echo "$KUBECONFIG"

while read -r command key file; do
  case $command in
    kill-apiserver) { kill -9 "$apiserver_pid" && wait "$apiserver_pid"; } 2>/dev/null || true ;;
    start-apiserver)
      [[ -z $key ]] || bin=$("$(dirname "${BASH_SOURCE[0]}")/tools.sh" "kubernetes-$key")
      start_apiserver
      ;;
    start-controller-manager)
      "$bin/kube-controller-manager" --kubeconfig="$KUBECONFIG" --secure-port=0 --leader-elect=false \
        --root-ca-file="$dir/apiserver.crt" --flex-volume-plugin-dir="$dir/plugins" </dev/null >"$dir/controller-manager.log" 2>&1 &
      ;;
    start-scheduler)
      "$bin/kube-scheduler" --kubeconfig="$KUBECONFIG" --secure-port=0 --leader-elect=false </dev/null >"$dir/scheduler.log" 2>&1 &
      ;;
    compact)
      revision=$("$bin/etcdctl" --endpoints "$etcd" put /compact now --write-out fields | awk '/Revision/ {print $3}')
      "$bin/etcdctl" --endpoints "$etcd" compact --physical "$revision" >/dev/null
      ;;
    put) "$bin/etcdctl" --endpoints "$etcd" put "$key" <"$file" >/dev/null ;;
    *)
      echo "unknown command: $command" >&2
      exit 2
      ;;
  esac
  echo "done"
done
