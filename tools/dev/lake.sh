# shellcheck shell=bash disable=SC2154
# `./dev lake`. Sourced by ./dev, which sets $root and $cache.

# A commit's author is the system's user, so the lake is written in a namespace where that is `nobody`.
store_lake() {
  local prefix
  build tarn
  prefix=$(environment test)
  PYTHONNOUSERSITE=1 unshare --map-user=nobody "$prefix/bin/python" "$root/tests/e2e/stored_lakes.py" "$@"
}
