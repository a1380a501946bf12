# shellcheck shell=bash disable=SC2154
# `./dev bench`. Sourced by ./dev, which sets $root and $cache.

bench() {
  local dlt spark iceberg target peers=()
  build tarn simdjson_scan
  if [[ ! " $* " =~ \ (--quick|--help|-h)\  ]]; then
    dlt=$(environment bench)
    spark=$(environment engines)
    iceberg=$(jars "$spark")
    target=$(environment target_parquet)
    peers=(--slow-peers "$dlt" "$spark" "$iceberg" "$target")
  fi
  python_module bench --data "$cache/bench" "${peers[@]}" "$@"
}
