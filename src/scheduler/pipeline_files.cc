#include "scheduler/pipeline_files.h"

#include <algorithm>
#include <ranges>

namespace tarn::scheduler {

Result<PipelineSet> PipelineFiles::current() {
  const std::scoped_lock lock(mutex_);
  const auto versions = TRY(project_.pipeline_versions());
  // A file can be wrong for naming another that is not there.
  const bool same_names = std::ranges::equal(std::views::keys(versions), std::views::keys(files_));
  std::erase_if(files_, [&](const auto& file) { return !versions.contains(file.first); });
  for (const auto& [name, stamp] : versions) {
    PipelineFile& file = files_[name];
    const bool is_edited = std::exchange(stamps_[name], stamp) != stamp;
    if (!file || is_edited || (!same_names && (!*file || !(*file)->parent().empty()))) {
      file = std::make_shared<const Result<Pipeline>>(project_.pipeline(name));
    }
  }
  return files_;
}

}  // namespace tarn::scheduler
