# shellcheck shell=bash disable=SC2154
# `./dev bench`. Sourced by ./dev, which sets $root and $cache.

bench() {
  local dlt spark iceberg peers=()
  build tarn simdjson_scan
  if [[ ! " $* " =~ \ (--quick|--help|-h)\  ]]; then
    dlt=$(environment bench)
    spark=$(environment engines)
    iceberg=$(jars "$spark")
    peers=(--slow-peers "$dlt" "$spark" "$iceberg")
  fi
  python_module bench --data "$cache/bench" "${peers[@]}" "$@"
}
