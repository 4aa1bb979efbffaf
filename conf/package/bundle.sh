#!/bin/sh
# usage: bundle.sh PROGRAM FOLDER
# Fills FOLDER with the program and all that it needs of this Debian system, so that its bin/tfbell
# runs on any Linux. The tarball is that folder, and the images have it as /opt/tfbell.
set -eu
program=$1 home=$2 top=$(dirname "$0")/../..
umask 022
mkdir -p "$home/bin" "$home/lib/gconv" "$home/libexec" "$home/share/licenses"

cc -std=c11 -D_GNU_SOURCE -D_FORTIFY_SOURCE=2 -O2 -Wall -Wextra -fstack-protector-strong \
    -fPIE -static-pie -s -o "$home/bin/tfbell" "$top/conf/package/launcher.c"
strip -o "$home/libexec/tfbell" "$program"

libraries=$(ldd "$program" | awk '$2 == "=>" {print $3}')
echo "$libraries" | xargs cp -t "$home/lib"
cp "$(ldd "$program" | awk '$1 ~ /^\// {print $1}')" "$home/lib/tfbell"

# iconv loads its UTF-16 converter only when a file needs it.
gconv=/usr/lib/$(cc -print-multiarch)/gconv
cp "$gconv/UTF-16.so" "$home/lib/gconv/"
grep -h '^module.*[[:space:]]UTF-16[[:space:]]' -r "$gconv" --include='gconv-modules*' \
    --exclude='*.cache' >"$home/lib/gconv/gconv-modules"

# Not /etc/ssl/certs, which may hold authorities that only the building machine should trust.
awk 1 /usr/share/ca-certificates/mozilla/*.crt >"$home/share/ca-certificates.crt"
tar -c -C /usr/share --exclude=right --exclude=posix --exclude=localtime zoneinfo |
    tar -x -C "$home/share"

cp -R "$top/conf/tfbell.yaml" "$top/conf/examples" "$top/conf/hooks" "$top/conf/samples" "$home/share/"
cp "$top/LICENSE" "$home/"

# Each library's licence, and its Debian version, by which its source and its faults can be found.
# dpkg knows a library under either /lib or /usr/lib.
packages=$(echo "$libraries" | sed 's|^/usr||; p; s|^|/usr|' | xargs dpkg-query --search 2>/dev/null |
    sed -n 's/^\([^ ,]*\): .*/\1/p' | sort -u)
for package in $packages ca-certificates tzdata; do
    cp "/usr/share/doc/${package%:*}/copyright" "$home/share/licenses/${package%:*}.copyright"
    dpkg-query --status "$package" >"$home/share/licenses/${package%:*}.status"
done
cp -RL /usr/share/common-licenses "$home/share/licenses/"
