#!/bin/busybox sh
# shellcheck shell=dash
# The emulated machine's first process: a network, containerd with two images, and a kubelet.
set -e
export PATH=/usr/bin:/usr/sbin:/bin

# runc can't pivot away from an initrd's root, so move to a tmpfs first.
if [ ! -e /moved ]; then
  /bin/busybox --install -s /bin
  mkdir /new
  mount -t tmpfs -o size=2G tmpfs /new
  cp -a /bin /etc /images /init /lib /lib64 /modules /usr /new
  touch /new/moved
  exec switch_root /new /init
fi

mkdir -p /proc /sys /dev /run /tmp /var/lib /var/log
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /
for module in /modules/*; do insmod "$module"; done

hostname node
ip link set lo up
ip link add name br0 type bridge
ip link set eth0 master br0 up
ip address add 10.96.0.15/24 dev br0
ip link set br0 up
ip route add default via 10.96.0.2

containerd --log-level warn &
until ctr version >/dev/null 2>&1; do sleep 1; done
for image in /images/*; do ctr --namespace k8s.io images import "$image"; done
exec kubelet --config /etc/kubelet.yaml --kubeconfig /etc/kubeconfig --node-ip 10.96.0.15
