#include "source/command/singer/catalog.h"

#include <algorithm>
#include <array>
#include <ranges>
#include "base/text.h"
#include "source/command/program.h"

namespace tarn::command {
namespace {

std::string text_at(const Json& object, std::string_view key) {
  const Json& value = elements(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

std::vector<std::string> texts_at(const Json& object, std::string_view key) {
  std::vector<std::string> texts;
  for (const Json& value : elements(object, key)) {
    if (value.is_string()) texts.push_back(value);
  }
  return texts;
}

// That of the stream as a whole, which is added if the entry has none.
Json& own_metadata(Json& entry) {
  Json& list = entry["metadata"];
  if (!list.is_array()) list = Json::array();
  for (Json& item : list) {
    if (elements(item, "metadata").is_object() && elements(item, "breadcrumb").empty())
      return item["metadata"];
  }
  return list.emplace_back(Json{{"breadcrumb", Json::array()}, {"metadata", Json::object()}})["metadata"];
}

// A tap that knows no discovery tells of its streams as it sends them.
Json entries_in_messages(const std::string& output) {
  Json entries = Json::array();
  for (const std::string_view line : split(output, '\n')) {
    const Json message = parse_json(line).value_or(Json());
    const std::string name = text_at(message, "stream");
    const auto is_same = [&](const Json& entry) { return entry.at("stream") == name; };
    if (ascii_lower(text_at(message, "type")) != "schema" || std::ranges::any_of(entries, is_same)) continue;
    entries.push_back({{"stream", name},
                       {"tap_stream_id", name},
                       {"schema", elements(message, "schema")},
                       {"key_properties", texts_at(message, "key_properties")}});
  }
  return entries;
}

}  // namespace

TapStream::TapStream(Json entry, const Json& metadata)
    : entry_(std::move(entry)), metadata_(own_metadata(entry_)) {
  const std::string forced = text_at(metadata_, "forced-replication-method");
  std::string method = forced.empty() ? text_at(entry_, "replication_method") : forced;
  method = metadata_.contains("replication-method") ? text_at(metadata_, "replication-method") : method;
  // The tap of a database leaves the choice to its user.
  if (method.empty() && (metadata_.contains("is-view") || entry_.contains("is_view"))) method = "FULL_TABLE";
  metadata_.update(metadata);
  if (metadata.contains("replication-key")) method = "INCREMENTAL";
  if (metadata.contains("replication-method")) method = text_at(metadata, "replication-method");
  is_whole_ = ascii_lower(method) == "full_table";
  if (!method.empty()) metadata_["replication-method"] = method;
}

bool TapStream::is_named(std::string_view name) const {
  return std::ranges::any_of(std::array{"stream", "tap_stream_id", "stream_alias"}, [&](const char* key) {
    const std::string own = text_at(metadata_.contains(key) ? metadata_ : entry_, key);
    // Some put the schema of a database before the name of its table.
    return !own.empty() && (own == name || text_at(metadata_, "schema-name") + "-" + own == name);
  });
}

std::vector<std::string> TapStream::key() const {
  for (const char* name : {"table-key-properties", "view-key-properties"}) {
    if (auto names = texts_at(metadata_, name); !names.empty()) return names;
  }
  return texts_at(entry_, "key_properties");
}

std::string TapStream::replication_key() const {
  std::vector names{text_at(metadata_, "replication-key"), text_at(entry_, "replication_key")};
  if (const auto valid = texts_at(metadata_, "valid-replication-keys"); valid.size() == 1)
    names.push_back(valid[0]);
  std::erase(names, "");
  return names.empty() || is_whole_ ? "" : names[0];
}

Json TapStream::catalog(const Discovery& all) const {
  Json streams = Json::array();
  for (const DiscoveredStream& stream : all) {
    Json& entry = streams.emplace_back(stream.details);
    const bool is_chosen = elements(entry, "tap_stream_id") == elements(entry_, "tap_stream_id") &&
                           elements(entry, "stream") == elements(entry_, "stream");
    if (is_chosen) own_metadata(entry) = metadata_;
    own_metadata(entry)["selected"] = is_chosen;
    if (!is_chosen) continue;
    // Older taps look at the entry itself.
    if (elements(entry, "schema").is_object()) entry["schema"]["selected"] = true;
    if (metadata_.contains("replication-method"))
      entry["replication_method"] = metadata_.at("replication-method");
    if (const std::string name = replication_key(); !name.empty()) {
      entry["replication_key"] = name;
      own_metadata(entry)["replication-key"] = name;
    }
    for (Json& item : entry["metadata"]) {
      const Json& own = elements(item, "metadata");
      if (own.is_object() && text_at(own, "inclusion") != "unsupported" &&
          elements(own, "selected-by-default") != false)
        item["metadata"]["selected"] = true;
    }
  }
  return {{"streams", streams}};
}

Result<Discovery> streams_in(const std::string& output) {
  const auto catalog = parse_json(output);
  const bool is_catalog = catalog && catalog->is_object() && elements(*catalog, "streams").is_array() &&
                          catalog->contains("streams");
  const Json entries = is_catalog ? catalog->at("streams") : entries_in_messages(output);
  if (entries.empty()) {
    return rubbish(is_catalog ? "its catalog has no stream; check its `config`"
                              : fmt::format("expected a catalog, and got {}",
                                            trim(output).empty() ? "nothing" : excerpt(trim(output), 200)));
  }
  Discovery streams;
  for (const Json& entry : entries) {
    const std::string id =
        text_at(entry, text_at(entry, "tap_stream_id").empty() ? "stream" : "tap_stream_id");
    if (id.empty()) return rubbish("a stream of its catalog has no name");
    streams.push_back({.id = id, .details = entry});
  }
  return streams;
}

}  // namespace tarn::command
