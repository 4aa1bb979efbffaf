#!/usr/bin/env bash
# Unpacks the release, and names the cache that keeps this job's state.
set -euo pipefail

name=tfbell-$VERSION-linux-$(uname -m).tar.gz
work=$(mktemp -d "$RUNNER_TEMP/tfbell.XXXXXX")
case $RELEASES in
http://* | https://*) curl -fsSL --retry 3 -o "$work/$name" "${RELEASES%/}/$name" ;;
*) cp "$RELEASES/$name" "$work/" ;;
esac
[[ -z $SHA256 ]] || sha256sum --check --quiet <<<"$SHA256  $work/$name"
tar -xzf "$work/$name" -C "$work"
program=$(find "$work" -path '*/bin/tfbell' -print -quit)
echo "program=${program:?is missing: $name has no bin/tfbell}" >>"$GITHUB_OUTPUT"

[[ -z ${TFBELL_URL:-} ]] || exit 0 # the gateway remembers

# A cache cannot be overwritten, so each run saves a new one, and restores the latest.
slot=$(sha256sum <<<"$GITHUB_WORKFLOW $GITHUB_JOB $TARGET" | cut -c 1-16)
cat >>"$GITHUB_OUTPUT" <<END
state=$RUNNER_TEMP/tfbell-state-$slot
prefix=tfbell-$slot-
key=tfbell-$slot-$GITHUB_RUN_ID-${work##*.}
END
