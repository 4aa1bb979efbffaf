#!/bin/sh
# usage: root.sh PROGRAM ROOT
# Lays out the gateway's image in ROOT, from a Debian system.
set -eu
root=$2
"$(dirname "$0")/../package/bundle.sh" "$1" "$root/opt/tfbell"

# Where scanners look for the libraries' versions.
mkdir -p "$root/var/lib/dpkg/status.d" "$root/etc"
for status in "$root"/opt/tfbell/share/licenses/*.status; do
    cp "$status" "$root/var/lib/dpkg/status.d/$(basename "$status" .status)"
done
cp /etc/os-release /etc/debian_version "$root/etc/"

echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
echo 'tfbell:x:65532:65532::/var/lib/tfbell:/bin/false' >"$root/etc/passwd"
echo 'tfbell:x:65532:' >"$root/etc/group"
