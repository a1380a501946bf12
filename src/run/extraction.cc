#include "run/extraction.h"
#include "base/hash.h"
#include "run/slots.h"

namespace tarn {

Result<Extraction> make_extraction(const Project& project, const Pipeline& pipeline,
                                   const std::string& run_id, Slot slot, const raw::Folder& folder,
                                   const queue::CrawlLinks& links, const budget::Gate& gate,
                                   ObjectStore& direct) {
  const auto linked = [&](const std::string& path) {
    return raw::Folder(folder.store(), project.warehouse + "/" + path);
  };
  Extraction extraction{pipeline.name, run_id, slot, folder, gate};
  if (!links.previous.empty()) extraction.previous = linked(links.previous);
  if (!links.repeats.empty()) extraction.repeats = linked(links.repeats);
  if (!links.extends.empty()) extraction.extends = linked(links.extends);
  extraction.direct_store = &direct;
  for (const auto& [name, previous, may_stay] : links.streams) {
    // Every attempt must find the pages of the one before it.
    const std::string own_id = run_id_for(
        slot.start, fmt::format("{:016x}", static_cast<std::uint64_t>(fingerprint(run_id + name))));
    const Pipeline stream = TRY(project.pipeline(name));
    if (stream.leader() != pipeline.name)
      return fail(ErrorKind::kUsage, "{} is no stream of {}", name, pipeline.name);
    extraction.streams.push_back(
        {name,
         stream.source,
         {direct, project.warehouse + "/" + raw::Folder::path_for(name, slot.start, own_id)},
         previous.empty() ? std::nullopt : std::optional(linked(previous)),
         may_stay});
  }
  if (!pipeline.parent().empty()) {
    extraction.parents = {linked(links.parent)};
    extraction.parents.append_range(std::views::transform(links.later_parents, linked));
    extraction.parent_source = TRY(project.pipeline(pipeline.parent())).source;
  }
  return extraction;
}

}  // namespace tarn
