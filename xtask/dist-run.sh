#!/usr/bin/env bash
# Runs the bundled tests and benchmarks. It needs a GPU and its driver, and no Rust.
set -euo pipefail
dist=$(cd "$(dirname "$0")" && pwd)
filter=${2:-}
export WARPWRIGHT_REQUIRE_GPU=1 WARPWRIGHT_BINARY="$dist/warpwright"

# The suite reports every failed driver call itself, and causes some on purpose.
sanitize() {
    compute-sanitizer --tool "$1" --error-exitcode 1 --report-api-errors no \
        "$dist/suite" --quiet --skip cpu:: --skip stand_in:: --skip large "$filter" 2>&1 | sed -u "s/^/$1: /"
}

case ${1:-} in
test)
    "$dist/suite" "$filter"
    "$dist/cli" "$filter"
    ;;
sanitize)
    jobs=()
    for tool in memcheck racecheck synccheck; do
        sanitize $tool &
        jobs+=($!)
    done
    status=0
    for job in "${jobs[@]}"; do wait "$job" || status=1; done
    exit $status
    ;;
bench)
    exec python3 "$dist/harness/bench.py" "$filter"
    ;;
*)
    echo "usage: $0 test|sanitize|bench [FILTER]" >&2
    exit 2
    ;;
esac
