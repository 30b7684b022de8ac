#!/usr/bin/env bash
# Runs in the guest as it boots, and starts a containerd and a kubelet for each folder in /etc/nodes.
set -euo pipefail

modprobe --all virtio_pci virtio_net bridge overlay
ip link set lo up
ip address add "$(</etc/nodes/address)" dev eth0
ip link set eth0 up
echo 1 >/proc/sys/net/ipv4/ip_forward
# QEMU answers only addresses of its own network, which the pods' are not.
nft 'add table ip pods
  add chain ip pods out { type nat hook postrouting priority srcnat; }
  add rule ip pods out oifname eth0 masquerade'

# Delegate keeps systemd from turning off the controllers, and it does not know hugetlb.
start() { systemd-run --property Delegate=yes --property Restart=always --unit "$@"; }

for folder in /etc/nodes/*/; do
  node=$(basename "$folder")
  start "containerd-$node" --service-type notify containerd --config "$folder/containerd.toml"
  echo +cpu +cpuset +hugetlb +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
  mkdir "/sys/fs/cgroup/$node"
  # As under a cloud provider, the kubelet leaves the Node's addresses alone.
  start "kubelet-$node" kubelet --config "$folder/kubelet.json" --kubeconfig /etc/nodes/kubeconfig \
    --hostname-override "$node" --root-dir "/var/lib/$node/kubelet" --cloud-provider external
done
