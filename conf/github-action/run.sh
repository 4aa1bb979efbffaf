#!/usr/bin/env bash
# Runs the command. Its own variables start with TFBELL_, so that Terraform does not get them.
set -eu

eval "set -- ${TFBELL_ARGUMENTS//$'\n'/ }"
case $TFBELL_COMMAND in
run)
    exec "$TFBELL_PROGRAM" run "$@" # so that the runner's signals reach it
    ;;
drift)
    status=0
    link=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID
    "$TFBELL_PROGRAM" drift --link "$link" "$@" || status=$?
    if ((status != 2)); then
        echo drifted=false >>"$GITHUB_OUTPUT"
        exit "$status"
    fi
    echo drifted=true >>"$GITHUB_OUTPUT"
    [[ $TFBELL_FAIL_ON_DRIFT != true ]] || exit 2
    ;;
*)
    echo "::error::the input \"command\" must be drift or run"
    exit 64
    ;;
esac
