#include "project/discovery_record.h"

#include <ranges>

namespace tarn {

constexpr int kDiscoveryVersion = 1;

Result<DiscoveryRecord> DiscoveryRecord::parse(std::string_view text) {
  return read_json(text, [](const Json& json) -> Result<DiscoveryRecord> {
    if (json.at("version") != kDiscoveryVersion)
      return fail(ErrorKind::kUsage, "it is of version {}, and this Tarn knows only {}; upgrade Tarn",
                  dump(json.at("version")), kDiscoveryVersion);
    auto streams = std::make_shared<Discovery>();
    for (const Json& stream : json.at("streams"))
      streams->emplace_back(stream.at("name"), stream.at("id"), stream.at("details"));
    const Timestamp time = TRY(parse_timestamp(json.at("time").get<std::string>()));
    return DiscoveryRecord{json.at("source"), time, streams, json.at("gone")};
  });
}

std::string DiscoveryRecord::text() const {
  Json list = Json::array();
  for (const auto& [name, id, details] : *streams)
    list.push_back({{"name", name}, {"id", id}, {"details", details}});
  return dump({{"version", kDiscoveryVersion},
               {"source", source},
               {"time", format_timestamp(time)},
               {"gone", gone},
               {"streams", list}});
}

std::vector<std::string> DiscoveryRecord::names() const {
  std::vector all(std::from_range, std::views::transform(*streams, &DiscoveredStream::name));
  all.append_range(gone);
  return all;
}

}  // namespace tarn
