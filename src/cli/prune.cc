#include "maintenance/prune.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/streams.h"
#include "maintenance/backups.h"

namespace tarn::cli {
namespace {

Status prune_pipeline(const Arguments& arguments) {
  const Timestamp before = *TRY(arguments.time("--before"));
  const auto backends = TRY(arguments.existing_lake());
  const Lake lake = backends->lake();
  const std::string pipeline = arguments.text("PIPELINE");
  if (pipeline.empty() || TRY(lake.runs.recent(pipeline, 1)).empty()) TRY(lake.project.pipeline(pipeline));
  const PrunePlan plan = TRY(plan_prune(lake, pipeline, before));

  Json crawls = Json::array();
  std::int64_t total = 0;
  for (const auto& [crawl, bodies] : plan.entries) {
    const auto bytes = std::ranges::fold_left(
        bodies, std::int64_t{0}, [](auto sum, const ObjectInfo& body) { return sum + body.size; });
    crawls.push_back({{"slot", format_timestamp(crawl.slot)},
                      {"run_id", crawl.run_id},
                      {"bodies", bodies.size()},
                      {"bytes", bytes}});
    total += bytes;
  }
  print_listing(arguments, crawls, {"slot", "run_id", "bodies", "bytes"}, "there is nothing to prune");
  std::fflush(stdout);
  if (plan.spared > 0) {
    log::warn("leaving {} whose pages a load or a child still needs; see `tarn status`",
              count_of(plan.spared, "crawl"));
  }
  if (crawls.empty()) return {};
  log::info("these bodies take {}; without them their slots cannot be replayed", format_bytes(total));
  if (arguments.has("--dry-run")) return {};
  TRY(arguments.confirm("Delete them?", "nothing was deleted"));
  const auto no_backup = TRY(exclude_backups(lake));
  TRY(prune(lake, plan));
  log::info("deleted {}", format_bytes(total));
  return {};
}

}  // namespace

Command prune_command() {
  return {"prune",
          "Delete old raw bodies, and keep their manifests",
          "tarn prune trades --before 2026-01-01",
          {argument("PIPELINE", "The name of a file in pipelines/"),
           argument("--before", "Take the slots before this time"), yes_flag(),
           flag("--dry-run", "Only show what would be deleted"), json_flag()},
          [](const Arguments& arguments) { return for_each_stream(arguments, prune_pipeline); }};
}

}  // namespace tarn::cli
