#!/bin/sh
# usage: tarball.sh PROGRAM FOLDER
# Writes FOLDER/tfbell-VERSION-linux-ARCH.tar.gz.
set -eu
version=$("$1" --version)
name=tfbell-${version#tfbell }-linux-$(uname -m)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

"$(dirname "$0")/bundle.sh" "$1" "$work/$name"
tar -czf "$2/$name.tar.gz" -C "$work" --sort=name --owner=0 --group=0 --numeric-owner "$name"
echo "$2/$name.tar.gz"
