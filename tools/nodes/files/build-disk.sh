#!/usr/bin/env bash
# Builds the guest's disk and kernel, and takes its busybox for the images. It needs root.
# Usage: build-disk.sh KUBELET FOLDER
set -euo pipefail

kubelet=$1 folder=$2
root=$folder/root
trap 'rm -rf --one-file-system "$root"' EXIT

# shellcheck disable=SC2016 # $(REPO_URI) is apt's syntax.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Codename: bookworm' | sed -n 1p)
: "${mirror:?apt knows no Debian 12 mirror; run apt-get update}"

# tiny-initramfs only spares the build a real initramfs: the kernel has NVMe and ext4 built in.
packages=systemd,dbus,kmod,mount,iproute2,nftables,containerd,runc,containernetworking-plugins,busybox-static
packages+=,linux-image-cloud-amd64,tiny-initramfs
unshare --mount mmdebstrap --mode=root --variant=essential --architectures=amd64 --include="$packages" \
  bookworm "$root" "$mirror"

install "$kubelet" "$root/usr/local/bin/kubelet"
# mmdebstrap copies these from this machine.
echo guest >"$root/etc/hostname"
: >"$root/etc/resolv.conf"

# All else comes with each run, as a tar archive on the second disk, so a change to it needs no new build.
cat >"$root/etc/systemd/system/seed.service" <<'END'
[Unit]
Requires=dbus.service
After=dbus.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=tar --extract --no-overwrite-dir --file /dev/nvme0n2 --directory /
ExecStart=bash /etc/nodes/boot.sh
END

cp "$root"/boot/vmlinuz-* "$folder/kernel"
cp "$root/bin/busybox" "$folder/busybox"
mke2fs -q -t ext4 -d "$root" "$folder/disk" 4G
