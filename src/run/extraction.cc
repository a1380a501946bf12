#include "run/extraction.h"

namespace tarn {

Result<Extraction> make_extraction(const Project& project, const Pipeline& pipeline,
                                   const std::string& run_id, Slot slot, const raw::Folder& folder,
                                   const queue::CrawlLinks& links, const budget::Gate& gate) {
  const auto linked = [&](const std::string& path) {
    return raw::Folder(folder.store(), project.warehouse + "/" + path);
  };
  Extraction extraction{pipeline.name, run_id, slot, folder, gate};
  if (!links.previous.empty()) extraction.previous = linked(links.previous);
  if (!links.repeats.empty()) extraction.repeats = linked(links.repeats);
  if (!links.extends.empty()) extraction.extends = linked(links.extends);
  if (!pipeline.parent().empty()) {
    extraction.parents = {linked(links.parent)};
    extraction.parents.append_range(std::views::transform(links.later_parents, linked));
    extraction.parent_source = TRY(project.pipeline(pipeline.parent())).source;
  }
  return extraction;
}

}  // namespace tarn
