#include "spark/staging_backend.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "base/version.h"
#include "datafile/table_writer.h"
#include "iceberg/metadata_json.h"
#include "spark/submit.h"
#include "spark/task_json.h"

namespace tarn {
namespace {

using decode::Outcome;

constexpr std::int64_t kShareBytes = 128 << 20;

// For the table's folder, and for each bucket that the crawl has something in.
Result<Json> access_for(ObjectStore& store, const iceberg::TableMetadata& table, const raw::Folder& folder,
                        const raw::Manifest& manifest) {
  const auto bucket_of = [](const std::string& uri) {
    return uri.substr(0, uri.find('/', uri.find("://") + 3));
  };
  std::set<std::string> places{table.location, bucket_of(folder.uri())};
  for (const raw::Page& page : manifest.pages) places.insert(bucket_of(folder.uri_of(page)));
  Json all = Json::object();
  for (const std::string& place : places) {
    if (is_s3(place)) all[place + "/"] = TRY(encode_access(store, place));
  }
  return all;
}

Result<Json> make_tasks(const raw::Folder& folder, const Source& source, const DecodeTarget& target,
                        const OpenCrawl& crawl) {
  Json task{{"version", version()},
            {"folder", folder.uri()},
            {"table", iceberg::encode(target.table)},
            {"layout", encode_layout(target.layout)},
            {"constants", target.constants}};
  task["access"] = TRY(access_for(folder.store(), target.table, folder, crawl.manifest));
  const std::int64_t shares = std::max<std::int64_t>(crawl.records.bytes / kShareBytes, 2);
  Json tasks = Json::array();
  for (const auto share :
       std::views::chunk(crawl.records.inputs, (std::ssize(crawl.records.inputs) + shares - 1) / shares)) {
    task["pages"] = Json::array();
    for (const decode::Input& input : share) {
      const auto reading = TRY(source.reading_for(crawl.manifest.pages.at(input.page - 1)));
      task["pages"].push_back({input.page, input.name, encode_reading(reading)});
    }
    tasks.push_back(dump(task));
  }
  return tasks;
}

// Files and their statistics travel as a manifest, which is deleted once read.
Result<std::string> hand_over(ObjectStore& store, const iceberg::TableMetadata& table,
                              const std::vector<iceberg::DataFile>& files) {
  if (files.empty()) return "";
  std::vector<iceberg::ManifestEntry> entries(files.size());
  std::ranges::transform(files, entries.begin(),
                         [](const auto& file) { return iceberg::ManifestEntry{.file = file}; });
  return TRY(iceberg::write_manifest(store, table, {}, entries)).path;
}

Status take_over(ObjectStore& store, const iceberg::TableMetadata& table, const Json& result, Decoded& all) {
  if (result.at("status") != 0) {
    return fail("on a Spark executor: {}", printable(trim(result.at("stderr").get<std::string>())));
  }
  const Json part = TRY(parse_json(result.at("stdout").get<std::string>()));
  if (all.outcome == Outcome::kDecoded) all.outcome = part.at("outcome");
  all.findings.merge(decode_findings(part.at("findings")));
  iceberg::Manifest manifest{.path = part.at("manifest"), .spec_id = table.default_spec_id};
  if (manifest.path.empty()) return {};
  manifest.length = TRY(store.open(manifest.path))->size();
  for (iceberg::ManifestEntry& entry : TRY(iceberg::read_manifest(store, table, manifest))) {
    all.files.rows.push_back(std::move(entry.file));
  }
  return store.remove(manifest.path);
}

Result<std::string> run_task(const Json& task) {
  if (task.at("version").get<std::string>() != version()) {
    return fail("this is Tarn {}, and the load is run by {}; install the same on every worker", version(),
                dump(task.at("version")));
  }
  const auto store = make_store({});
  for (const auto& item : task.at("access").items()) store->borrow(item.key(), decode_access(item.value()));
  const raw::Folder folder(*store, task.at("folder"));
  const raw::Manifest manifest = TRY(folder.read_manifest());
  std::vector<decode::Input> inputs;
  std::int64_t bytes = 0;
  for (const Json& entry : task.at("pages")) {
    const std::int32_t number = entry.at(0);
    const raw::Page& page = manifest.pages.at(number - 1);
    inputs.push_back(page_input(folder, page, number, entry.at(1), decode_reading(entry.at(2))));
    bytes += page.size;
  }

  const iceberg::TableMetadata table = TRY(iceberg::decode_metadata(task.at("table")));
  const TableLayout layout = TRY(decode_layout(task.at("layout")));
  const DecodeTarget target{layout, table, task.at("constants").get<iceberg::Constants>()};
  const Decoded decoded = TRY(decode_inputs(*store, target, inputs, bytes));
  const std::string files = TRY(hand_over(*store, table, decoded.files.rows));
  return dump(
      {{"outcome", decoded.outcome}, {"findings", encode_findings(decoded.findings)}, {"manifest", files}});
}

Result<Decoded> decode_on_spark(const Project& project, ObjectStore& store, const Source& source,
                                const DecodeTarget& target, const OpenCrawl& crawl) {
  Decoded all;
  if (crawl.records.inputs.empty()) return all;
  Json request{{"kind", "tasks"}, {"command", Json::array({tarn_on_executors(project), kStageTaskCommand})}};
  request["tasks"] =
      TRY(make_tasks({store, project.warehouse + "/" + crawl.record.folder}, source, target, crawl));
  const Json response = TRY(run_on_spark(project, request));

  Status status;
  for (const Json& result : elements(response, "results")) {
    const Status taken =
        read_parsed(result, [&](const Json& json) { return take_over(store, target.table, json, all); });
    if (status) status = taken;
  }
  if (!status || all.outcome != Outcome::kDecoded) iceberg::discard(store, std::exchange(all.files.rows, {}));
  TRY(status);

  // The filter may read the project's files, which only this machine has.
  if (target.filter && !all.files.rows.empty()) {
    all.add(TRY(filter_files(store, target.table, all.files.rows, *target.filter)));
  }
  return all;
}

}  // namespace

StagingBackend spark_staging(const Project& project, ObjectStore& store, const Source& source) {
  return [&](const DecodeTarget& target, const OpenCrawl& crawl) {
    return decode_on_spark(project, store, source, target, crawl);
  };
}

Result<std::string> run_stage_task(std::string_view task) { return read_json(task, run_task); }

}  // namespace tarn
