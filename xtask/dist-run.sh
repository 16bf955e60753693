#!/usr/bin/env bash
# Runs the bundled tests and benchmarks. It needs a GPU and its driver, and no Rust.
set -euo pipefail
dist=$(cd "$(dirname "$0")" && pwd)
filter=${2:-}
export WARPWRIGHT_REQUIRE_GPU=1 WARPWRIGHT_BINARY="$dist/warpwright"

case ${1:-} in
test)
    "$dist/suite" "$filter"
    "$dist/cli" "$filter"
    ;;
sanitize)
    # The suite reports every failed driver call itself, and causes some on purpose.
    for tool in ${WARPWRIGHT_SANITIZERS:-memcheck racecheck synccheck}; do
        echo "== $tool"
        options=(--skip cpu:: --skip stand_in:: --skip large)
        # It has hung while several host threads made streams and launched kernels.
        if [ "$tool" = racecheck ]; then options+=(--test-threads 1 --skip threads::); fi
        WARPWRIGHT_TEST_SANITIZED=1 compute-sanitizer --tool "$tool" --error-exitcode 1 \
            --report-api-errors no "$dist/suite" "${options[@]}" "$filter"
    done
    ;;
bench)
    exec python3 "$dist/harness/bench.py" "$filter"
    ;;
*)
    echo "usage: $0 test|sanitize|bench [FILTER]" >&2
    exit 2
    ;;
esac
