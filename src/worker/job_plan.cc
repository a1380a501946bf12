#include "worker/job_plan.h"

#include <algorithm>
#include <ranges>

#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "run/slots.h"

namespace tarn {
namespace {

Status check_stands_alone(const Pipeline& pipeline) {
  if (pipeline.is_incremental()) {
    return fail(ErrorKind::kUsage, "{0} is incremental, so only `tarn run {0}` knows where its crawl starts",
                pipeline.name);
  }
  if (pipeline.is_leader())
    return fail(ErrorKind::kUsage, "only `tarn run {}` knows which of its streams are due", pipeline.name);
  if (pipeline.parent().empty()) return {};
  return fail(ErrorKind::kUsage, "{0} goes over the records of {1}, so only `tarn run {0}` knows its items",
              pipeline.name, pipeline.parent());
}

// Another request than the file's must not pass for a scheduled slot unasked, so it gets a moment of its own.
Result<Slot> slot_of_plain(const Pipeline& pipeline, const queue::Job& job, bool asks_otherwise,
                           Timestamp claimed_at) {
  const bool is_aside = !pipeline.schedule || (asks_otherwise && !pipeline.asks_for_slot());
  if (job.slot) {
    const Status is_slot = check_is_slot(pipeline, *job.slot);
    if (is_slot) return pipeline.slot_at(*job.slot);
    if (!is_aside || to_micros(*job.slot) % 1000 != 0) TRY(is_slot);
  }
  if (is_aside) return Slot{job.slot.value_or(claimed_at), job.slot.value_or(claimed_at)};
  if (!asks_otherwise) return pipeline.schedule->latest_finished(claimed_at - pipeline.delay);
  return fail(ErrorKind::kUsage, "a job that changes the parameters of {} must name its `slot`",
              pipeline.name);
}

// Like raw/NAME, or raw/NAME/ds=2026-03-28: other crawls will land inside it.
bool is_above_usual_folders(const std::string& folder) {
  constexpr std::array<std::string_view, 5> kLevels{"raw", "", "ds=", "hr=", "min="};
  const auto parts = split(folder, '/');
  return parts.size() <= kLevels.size() &&
         std::ranges::all_of(std::views::zip(parts, kLevels), [](const auto& pair) {
           return std::get<0>(pair).starts_with(std::get<1>(pair));
         });
}

}  // namespace

Result<JobPlan> plan_job(const Project& project, const queue::Job& job, Timestamp claimed_at) {
  JobPlan plan{TRY(project.pipeline(job.endpoint)), job.run_id};
  if (!plan.pipeline.is_remote()) {
    return fail(ErrorKind::kUsage, "workers crawl only remote sources, and {} has a `{}` source",
                job.endpoint, plan.pipeline.source->kind.name);
  }
  const auto changed = plan.pipeline.source->with_parameters({std::from_range, job.params});
  const bool asks_otherwise = changed != nullptr;
  if (changed) plan.pipeline.source = changed;
  if (!job.links) {
    TRY(check_stands_alone(plan.pipeline));
    plan.slot = TRY(slot_of_plain(plan.pipeline, job, asks_otherwise, claimed_at));
    plan.run_id = run_id_for(plan.slot.start,
                             fmt::format("{:08x}", static_cast<std::uint32_t>(fingerprint(job.run_id))));
  } else if (job.slot && job.slot_end) {
    plan.slot = {*job.slot, *job.slot_end};
  } else {
    return fail(ErrorKind::kUsage, "a job with `links` needs `slot` and `slot_end`");
  }

  const std::string usual = raw::Folder::path_for(job.endpoint, plan.slot.start, plan.run_id);
  const std::string folder = job.s3_path.empty() ? usual : TRY(project.raw_folder(job.s3_path));
  plan.folder = project.warehouse + "/" + folder;
  if (is_above_usual_folders(folder)) {
    return fail(ErrorKind::kUsage, "other crawls land inside {}; name a folder below it",
                excerpt(folder, 300));
  }
  if (!job.links) return plan;
  // A run that was begun before a rename goes on under the old name.
  const std::string begun_as(split(folder, '/')[1]);
  if (folder != raw::Folder::path_for(begun_as, plan.slot.start, plan.run_id))
    return fail(ErrorKind::kUsage, "a job with `links` has the usual folder of its run");
  std::vector links{job.links->previous, job.links->repeats, job.links->parent, job.links->extends};
  links.append_range(job.links->later_parents);
  links.append_range(std::views::transform(job.links->streams, &queue::StreamLink::previous));
  for (const std::string& link : links) {
    if (!link.empty()) TRY(project.raw_folder(project.warehouse + "/" + link));
  }
  return plan;
}

Status claim_folder(ObjectStore& store, const Project& project, const queue::Job& job, const JobPlan& plan) {
  const std::string marker_uri = plan.folder + "/_job.json";
  const Json marker{
      {"run_id", job.run_id}, {"endpoint", job.endpoint}, {"slot", format_timestamp(plan.slot.start)}};
  const Json found = parse_json(TRY(store.get_if_exists(marker_uri)).value_or("")).value_or(Json());
  if (found == marker) return {};
  if (elements(found, "run_id") == job.run_id && elements(found, "endpoint") == job.endpoint) {
    return fail(ErrorKind::kUsage, "its folder has pages of the slot {}; push it again with that `slot`",
                excerpt(dump(elements(found, "slot"))));
  }
  bool is_free = TRY(store.list(plan.folder)).empty();
  std::string above = job.s3_path.empty() ? "" : plan.folder;
  while (is_free && above.size() > project.warehouse.size()) {
    above.erase(above.rfind('/'));
    is_free = !TRY(store.get_if_exists(above + "/_request.json")) &&
              !TRY(store.get_if_exists(above + "/_job.json"));
  }
  if (is_free) return store.put(marker_uri, dump(marker));
  return fail(ErrorKind::kUsage, "{} belongs to another crawl; give each job a folder of its own under raw/",
              excerpt(plan.folder, 300));
}

}  // namespace tarn
