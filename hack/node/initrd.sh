#!/usr/bin/env bash
# Puts a node together in FOLDER, as the files `kernel` and `initrd`. Usage: initrd.sh FOLDER BINARY IMAGE KUBECONFIG
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
out=$1 binary=$2 image=$3 kubeconfig=$4
root=$out/root
debian=$here/../../.tools/node

# Only unpacked, so that nothing is installed or started on this machine.
if [[ ! -e $debian/.complete ]]; then
  rm -rf "$debian"
  mkdir -p "$debian"
  (
    cd "$debian"
    kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2}')
    apt-get download "$kernel" containerd runc containernetworking-plugins busybox-static libseccomp2
    for package in ./*.deb; do dpkg-deb --extract "$package" . && rm "$package"; done
    touch .complete
  )
fi
busybox=$(find "$debian" -type f -path '*/bin/busybox')

# Copies a program to FOLDER/PATH, and the libraries that it needs.
install_program() {
  local library
  install -D "$1" "$2$3"
  for library in $(LD_LIBRARY_PATH=$debian/usr/lib/x86_64-linux-gnu ldd "$1" 2>/dev/null | grep -o '/[^ ]*'); do
    install -D "$library" "$2/$([[ $library == */ld-linux* ]] && echo lib64 || echo lib)/${library##*/}"
  done
}

# Packs a folder as an image with one layer, as `docker save` would.
pack_image() {
  local folder=$1 name=$2 config=$3 layer
  mkdir "$folder.image"
  tar --create --owner 0 --group 0 --file "$folder.image/layer.tar" --directory "$folder" .
  layer=$(sha256sum "$folder.image/layer.tar" | cut -d ' ' -f 1)
  printf '{"architecture":"amd64","os":"linux","config":%s,"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$config" "$layer" >"$folder.image/config.json"
  printf '[{"Config":"config.json","RepoTags":["%s"],"Layers":["layer.tar"]}]' "$name" >"$folder.image/manifest.json"
  tar --create --file "$root/images/${folder##*/}.tar" --directory "$folder.image" config.json manifest.json layer.tar
}

umask 022
mkdir -p "$root"/{images,modules,etc/containerd,etc/cni/net.d}
install "$here/init.sh" "$root/init"
install -D "$busybox" "$root/bin/busybox"
for program in containerd containerd-shim-runc-v2 ctr runc; do
  install_program "$(find "$debian/usr" -type f -path "*bin/$program")" "$root" "/usr/bin/$program"
done
for plugin in bridge host-local loopback; do install_program "$debian/usr/lib/cni/$plugin" "$root" "/usr/lib/cni/$plugin"; done
install_program "$("$here/../tools.sh" kubelet)/kubelet" "$root" /usr/bin/kubelet
order=10
for module in virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci failover net_failover virtio_net \
  llc stp bridge veth overlay; do
  find "$debian" -name "$module.ko*" -exec cp {} "$root/modules/$((order++))-$module" \;
done

# The Dockerfile's base images can't be fetched offline, so this has its user and entry point on this machine's libraries.
install_program "$binary" "$out/operator" /usr/local/bin/ssa-migrator
strip "$out/operator/usr/local/bin/ssa-migrator"
pack_image "$out/operator" "$image" "$(awk '
  $1 == "USER" {user = $2}
  $1 == "ENTRYPOINT" {printf "{\"User\":\"%s\",\"Entrypoint\":%s}", user, $2}' "$here/../../Dockerfile")"
install -D "$busybox" "$out/sandbox/sleep"
pack_image "$out/sandbox" local.test/sandbox:1 '{"Entrypoint":["/sleep","2147483647"]}'

cp "${kubeconfig%/*}/apiserver.crt" "$root/etc"
sed -e 's|https://127.0.0.1:[0-9]*|https://10.96.0.1|' -e "s|${kubeconfig%/*}|/etc|" "$kubeconfig" >"$root/etc/kubeconfig"
echo 'root:x:0:0::/:/bin/sh' >"$root/etc/passwd"
touch "$root"/etc/{hosts,resolv.conf}
cat >"$root/etc/containerd/config.toml" <<'TOML'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "local.test/sandbox:1"
cni.bin_dir = "/usr/lib/cni"
TOML
cat >"$root/etc/cni/net.d/bridge.conflist" <<'JSON'
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "br0", "ipam": {
  "type": "host-local", "ranges": [[{"subnet": "10.96.0.0/24", "rangeStart": "10.96.0.100", "gateway": "10.96.0.2"}]]}}]}
JSON
cat >"$root/etc/kubelet.yaml" <<'YAML'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
enableServer: false
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
YAML

cp "$debian"/boot/vmlinuz-* "$out/kernel"
(cd "$root" && find . | cpio --quiet --create --format newc --owner 0:0) >"$out/initrd"
