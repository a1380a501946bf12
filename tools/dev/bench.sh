# shellcheck shell=bash disable=SC2154
# `./dev bench`. Sourced by ./dev, which sets $root and $cache.

bench() {
  build tarn
  python_module bench --data "$cache/bench" "$@"
}
