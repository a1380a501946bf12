#include "damage/damage_record.h"

#include <ranges>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

namespace tarn {
namespace {

constexpr auto kDamagePrefix = "damage:";

struct DamageEntry {
  TableName table;
  std::string version;  // of the table when it was looked at
  KnownDamage damage;

  static Result<DamageEntry> parse(std::string_view text) {
    return read_json(text, [](const Json& json) -> Result<DamageEntry> {
      DamageEntry entry{TableName::of(json.at("table")), json.at("version")};
      for (const Json& file : json.at("files")) entry.damage.files[file.at(0)] = file.at(1);
      entry.damage.repair = {json.at("commands"), json.at("advice")};
      return entry;
    });
  }

  std::string text() const {
    Json files = Json::array();
    for (const auto& [uri, message] : damage.files) files.push_back(Json::array({uri, message}));
    return dump({{"table", table.key()},
                 {"version", version},
                 {"files", files},
                 {"commands", damage.repair.commands},
                 {"advice", damage.repair.advice}});
  }
};

Result<std::string> version_with_companions(const Lake& lake, const TableName& table) {
  std::string version;
  for (const TableName& name : with_companions(lake, table))
    version += base_name(TRY(metadata_location_of(lake, name)));
  return version;
}

Result<iceberg::Damage> files_on_record(const Lake& lake, const TableName& table) {
  const std::string text = TRY(lake.runs.value(kDamagePrefix + table.text()));
  return DamageEntry::parse(text).value_or(DamageEntry()).damage.files;
}

// Trusts the record for the files that it has, and reads no other but those that `suspects` names.
Result<std::optional<KnownDamage>> look_at_suspects(const Lake& lake, const TableName& table,
                                                    std::string_view suspects) {
  const iceberg::Damage recorded = TRY(files_on_record(lake, table));
  const auto store = lake.table_store();
  iceberg::Inspector inspector(*store, [&](const auto& metadata, const iceberg::DataFile& file) -> Status {
    if (recorded.contains(file.path)) return fail(ErrorKind::kDamaged, "{}", recorded.at(file.path));
    return suspects.contains(file.path) ? iceberg::check_contents(*store, metadata, file) : Status();
  });
  return look_for_damage(lake, table, inspector);
}

// The message is only a hint of where to look: what is recorded has been seen again.
Result<std::optional<KnownDamage>> find_cause(const Lake& lake, const std::string& message) {
  for (const TableName& table : TRY(lake.catalog.list_tables(lake.branch))) {
    const std::string location = metadata_location_of(lake, table).value_or("");
    if (location.empty() || !message.contains(location.substr(0, location.rfind("/metadata/")))) continue;
    return look_at_suspects(lake, owner_of(lake, table), message);
  }
  return std::nullopt;
}

}  // namespace

std::string KnownDamage::summary() const {
  std::string text = files.begin()->second;
  if (files.size() > 1) text += fmt::format(", and {} more", files.size() - 1);
  return text;
}

Result<std::map<TableName, KnownDamage>> known_damage(const Lake& lake) {
  const Lake main = lake.on(kMainBranch);
  std::map<TableName, KnownDamage> known;
  for (const auto values = TRY(lake.runs.values_starting(kDamagePrefix));
       const std::string& text : std::views::values(values)) {
    if (text.empty()) continue;
    const DamageEntry entry = TRY(DamageEntry::parse(text));
    std::optional<KnownDamage> damage = entry.damage;
    // What cannot be looked at now is as it was.
    if (version_with_companions(main, entry.table).value_or(entry.version) != entry.version) {
      damage = look_at_suspects(main, entry.table, "").value_or(damage);
    }
    if (damage) known[entry.table] = std::move(*damage);
  }
  return known;
}

Result<std::optional<KnownDamage>> look_for_damage(const Lake& lake, const TableName& table,
                                                   iceberg::Inspector& inspector) {
  const std::string version = TRY(version_with_companions(lake, table));
  const TableDamage found = TRY(find_damage(lake, table, inspector));
  std::optional<KnownDamage> damage;
  if (!found.files.empty()) damage = KnownDamage{found.files, TRY(repair_for(lake, found))};

  const std::string name = kDamagePrefix + table.text();
  const std::string text = damage ? DamageEntry{table, version, *damage}.text() : "";
  if (lake.branch == kMainBranch && TRY(lake.runs.value(name)) != text) {
    if (const Status kept = lake.runs.set(name, text); !kept) log::warn("{}", kept.error().message);
  }
  return damage;
}

Result<std::optional<KnownDamage>> look_for_lost_files(const Lake& lake, const TableName& table) {
  const iceberg::Damage recorded = TRY(files_on_record(lake, table));
  const auto store = lake.table_store();
  iceberg::Inspector inspector(*store, [&](const auto& metadata, const iceberg::DataFile& file) {
    const auto found = lake.store.open(file.path);
    if (found && (*found)->size() == file.size && !recorded.contains(file.path)) return Status();
    return iceberg::check_contents(*store, metadata, file);
  });
  return look_for_damage(lake, table, inspector);
}

Error note_damage(const Lake& lake, Error error) {
  if (error.kind != ErrorKind::kDamaged) return error;
  const auto cause = find_cause(lake, error.message).value_or(std::nullopt);
  error.message += ". " + (cause ? cause->repair.text() : "See `tarn verify`");
  return error;
}

}  // namespace tarn
