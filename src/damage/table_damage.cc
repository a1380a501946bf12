#include "damage/table_damage.h"

#include <algorithm>

#include "base/text.h"
#include "table/row_origins.h"
#include "table/system_columns.h"
#include "table/system_table.h"

namespace tarn {
namespace {

Status add_loss(ObjectStore& store, const iceberg::TableMetadata& table, TableDamage& damage) {
  const auto scan = iceberg::plan_scan(store, table);
  if (failed_with(scan, ErrorKind::kDamaged) || !table.schema().find(kRunIdColumn)) {
    damage.loss.is_total = true;
    return {};
  }
  if (!scan) return std::unexpected(scan.error());
  for (const iceberg::LiveFile& file : scan->deletes)
    damage.loss.is_total |= damage.files.contains(file.path);
  for (const iceberg::LiveFile& file : scan->data) {
    if (!damage.files.contains(file.path)) continue;
    damage.loss.run_ids.push_back(run_ids_in(file, table.schema()));
    damage.loss.is_total |= damage.loss.run_ids.back().first.empty();
  }
  return {};
}

// A pipeline that has lost rows.
struct AffectedPipeline {
  Pipeline pipeline;
  CrawlRecord oldest;  // that a whole replay would load
  CrawlRecord first_lost;
};

Result<std::vector<AffectedPipeline>> affected_pipelines(const Lake& lake, const TableDamage& damage) {
  std::vector<AffectedPipeline> affected;
  for (const std::string& name : TRY(lake.project.pipeline_names())) {
    const auto pipeline = lake.project.pipeline(name);
    if (!pipeline || !pipeline->table || pipeline->table->name != damage.table) continue;
    const auto crawls = TRY(lake.runs.complete_between(name, Timestamp::min(), Timestamp::max()));
    const auto lost =
        std::ranges::find_if(crawls, [&](const auto& crawl) { return damage.loss.touches(crawl); });
    if (lost == crawls.end()) continue;
    const bool needs_last = pipeline->table->mode->keeps_last_crawl;
    affected.push_back({*pipeline, needs_last ? crawls.back() : counting(crawls).front(), *lost});
  }
  return affected;
}

}  // namespace

bool Loss::touches(const CrawlRecord& crawl) const {
  return is_total || std::ranges::any_of(run_ids, [&](const auto& bounds) {
           return bounds.first <= crawl.run_id && crawl.run_id <= bounds.second;
         });
}

std::string Repair::text() const {
  return commands.empty() ? advice : fmt::format("To rebuild the table, run `{}`", join(commands, "` and `"));
}

std::vector<TableName> with_companions(const Lake& lake, const TableName& table) {
  std::vector<TableName> all{table};
  all.append_range(companions_of(lake.catalog, lake.branch, table));
  return all;
}

TableName owner_of(const Lake& lake, const TableName& table) {
  for (std::size_t end = table.name.find('_'); end != std::string::npos;
       end = table.name.find('_', end + 1)) {
    TableName owner{table.space, table.name.substr(0, end)};
    if (!metadata_location_of(lake, owner).value_or("").empty() &&
        std::ranges::contains(companions_of(lake.catalog, lake.branch, owner), table)) {
      return owner;
    }
  }
  return table;
}

Result<std::string> metadata_location_of(const Lake& lake, const TableName& table) {
  if (!lake.builtin)
    return TRY(lake.catalog.find_table(lake.branch, table)).value_or(Table()).metadata_location;
  const CommitGraph& graph = lake.builtin->graph();
  const auto content = TRY(graph.content(TRY(graph.head_of(lake.branch)), table.key()));
  return content && content->kind == Content::Kind::kTable ? content->metadata_location : "";
}

Result<TableDamage> find_damage(const Lake& lake, const TableName& table, iceberg::Inspector& inspector) {
  TableDamage damage{table};
  for (const TableName& name : with_companions(lake, table)) {
    const auto found = lake.catalog.find_table(lake.branch, name);
    if (failed_with(found, ErrorKind::kDamaged)) {
      damage.files[TRY(metadata_location_of(lake, name))] = found.error().message;
      damage.loss.is_total = true;
      continue;
    }
    if (!TRY(found)) continue;
    const iceberg::TableMetadata& metadata = (*found)->metadata;
    const iceberg::Damage files = TRY(inspector.inspect(metadata, metadata.current_snapshot()));
    damage.files.insert_range(files);
    if (!files.empty()) TRY(add_loss(lake.store, metadata, damage));
  }
  return damage;
}

Result<Repair> repair_for(const Lake& lake, const TableDamage& damage) {
  if (damage.table == signals_table()) return Repair{{"tarn replay " + damage.table.text()}};
  const std::string on_branch = lake.branch == kMainBranch ? "" : " --branch " + lake.branch;
  const std::string restore = "Put the files back from a backup, by `tarn restore SOURCE --repair`";
  const std::vector<AffectedPipeline> affected = TRY(affected_pipelines(lake, damage));
  if (affected.empty()) {
    return Repair{.advice =
                      fmt::format("No pipeline has these rows of {0}. {1}; or run `tarn drop {0}{2}`, and "
                                  "import or write the table again",
                                  damage.table.text(), restore, on_branch)};
  }
  Repair repair;
  for (const auto& [pipeline, oldest, first_lost] : affected) {
    std::string command = "tarn replay " + pipeline.name;
    if (!TRY(can_load_again(lake, oldest))) {
      const bool stands_alone =
          affected.size() == 1 && pipeline.table->mode->only_appends && !pipeline.tracks_files();
      if (!stands_alone || !TRY(can_load_again(lake, first_lost))) {
        return Repair{.advice = fmt::format("{} no longer has all that {} was loaded from. {}", pipeline.name,
                                            damage.table.text(), restore)};
      }
      command += " --from " + format_timestamp(first_lost.slot);
    }
    repair.commands.push_back(command + on_branch);
  }
  return repair;
}

Result<bool> can_load_again(const Lake& lake, const CrawlRecord& crawl) {
  const raw::Folder folder = lake.folder_of(crawl);
  const auto manifest = folder.read_manifest();
  if (failed_with(manifest, ErrorKind::kTransient)) return std::unexpected(manifest.error());
  if (!manifest || manifest->pages.empty()) return manifest.has_value();
  const auto page = lake.store.open(folder.uri_of(manifest->pages.front()));
  if (!page && page.error().kind != ErrorKind::kNotFound) return std::unexpected(page.error());
  return page.has_value();
}

}  // namespace tarn
