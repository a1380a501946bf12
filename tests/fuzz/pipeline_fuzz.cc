// Input: a pipeline file.

#include <fstream>

#include "fuzz/plain_json.h"
#include "fuzz/target.h"
#include "project/pipeline_file.h"
#include "project/streams.h"
#include "unit/support.h"

namespace tarn::fuzz::pipeline_target {
namespace {

bool is_located(const Error& error) {
  return error.kind == ErrorKind::kUsage && error.message.starts_with("p.yaml:");
}

bool check(std::string_view input) {
  static const test::TempFolder folder;
  const std::string path = folder.path() + "/p.yaml";
  // Truncating a file would make some file systems sync it.
  std::filesystem::remove(path);
  std::ofstream(path) << input;
  const auto file = YamlNode::load(path, "p.yaml", folder.path());
  require(file || is_located(file.error()), "a refusal names its place");
  if (!file) return false;

  const std::string json = test::must(file->json());
  if (json.contains("${file:")) return false;
  const auto tree = PlainJson::parse(json);
  require(tree && !tree->is_ambiguous, "as JSON it is valid, with no key twice");

  const auto pipeline =
      read_pipeline(has_streams(*file) ? stream_keys(*file, "s").value_or(*file) : *file, "p");
  if (!pipeline) {
    require(is_located(pipeline.error()), "a refusal names its place, unlike: " + pipeline.error().message);
    return false;
  }
  require(pipeline->table.has_value() == static_cast<bool>((*file)["table"]), "no table is dropped");
  const Slot slot = pipeline->slot_at(test::at("2026-03-28T23:15:00Z"));
  require((slot.end > slot.start) == pipeline->schedule.has_value(), "a schedule gives slots a length");
  if (pipeline->query()) test::must(pipeline->query()->sql.render({slot}, Quoting::kSql));
  return true;
}

// Most are in JSON, which is YAML too, and which the driver can change value by value.
Seeds seeds() {
  return {R"(# trades
schedule: "*/15 * * * *"
timezone: Europe/Berlin
source:
  rows:
    - &first {id: 1, price: 1.50, ok: true, note: ~}
    - <<: *first
      id: 007
      note: |
        two
        lines
table: market.trades
)",
          R"({"schedule": "@hourly", "start": "2026-01-01", "catchup": true, "delay": "1m", "sla": "30m",
"source": {"format": "json", "records": {"path": "data.items", "shape": "entries"}, "compression": "zstd",
  "http": {"url": "https://api.test/{{ s }}", "method": "POST", "params": {"from": "{{ slot.start | ms }}"},
    "headers": {"X-Key": "${KEY}"}, "body": {"q": ["{{ s }}", 1]}, "weight": 4, "timeout": "5s",
    "concurrency": 2, "retry": {"attempts": 3, "backoff": "1s"}, "for_each": {"values": ["a", 2], "as": "s"},
    "auth": {"type": "bearer", "token": "${TOKEN}"}, "rules": [{"status": 404, "body_has": "x", "do": "skip"}],
    "paginate": {"type": "cursor", "param": "after", "path": "next", "has_more": "more"}}},
"table": {"name": "a.b", "mode": "overwrite_partitions", "partition_by": ["slot"], "columns": {"s": {"from": "$s"}}}})",
          R"j({"source": {"incremental": {"field": "a", "param": "from", "add": 1, "initial": 5},
  "http": {"url": "http://api.test", "paginate": {"type": "keyset", "param": "from", "field": "a", "add": 1},
    "auth": {"type": "oauth2", "token_url": "https://api.test/t", "client_id": "i", "client_secret": "${S}"}}},
"table": {"name": "t", "mode": "merge", "key": ["id"], "order_by": "-time", "extra": "fail", "max_rejects": 1,
  "where": "id > 0", "partition_by": ["day(time)", "bucket(16, id)"],
  "columns": {"id": {"from": "a", "type": "long", "required": true}, "price": "decimal(18,8)",
    "time": {"type": "timestamptz", "unit": "ms"}, "tags": "map<string, list<struct<a: fixed[2]>>>"}},
"checks": [{"unique": "id"}, {"not_null": ["id"]}, {"min_rows": 1}, {"range": {"column": "id", "min": 0}},
  {"accepted_values": {"column": "id", "values": [1]}}, {"sql": "SELECT 1 WHERE false"}]})j",
          R"({"source": {"files": ["in/*.csv"], "format": "csv", "copy": true, "csv": {"delimiter": "tab",
"skip_rows": 1, "header": false, "decimal": ",", "null_values": ["NA"]}}, "paused": false})",
          R"({"engine": "spark", "source": {"sql": "FROM a.b WHERE t < {{ slot.start }}"}, "table": "c.d"})"};
}

[[maybe_unused]] const bool is_enlisted = enlist({"pipeline", check, seeds});

}  // namespace
}  // namespace tarn::fuzz::pipeline_target
