#include "report/run_detail.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "query/pushdown.h"
#include "report/runs.h"
#include "report/status.h"
#include "table/system_columns.h"

namespace tarn::report {
namespace {

constexpr std::size_t kMaxFiles = 500;
constexpr std::size_t kMaxTextLength = 256 << 10;

Result<CrawlRecord> find_crawl(const Lake& lake, const std::string& run_id) {
  if (auto crawl = TRY(lake.runs.find(run_id))) return std::move(*crawl);
  return fail(ErrorKind::kNotFound, "there is no run {}; see `tarn runs`", excerpt(run_id));
}

bool is_bad(const raw::Page& page) { return page.file.starts_with("_bad/"); }

// Refused pages first. Until there is a manifest, only the folder tells what has landed.
Result<std::vector<raw::Page>> pages_of(const raw::Folder& folder) {
  auto manifest = folder.read_manifest();
  const bool is_complete = !failed_with(manifest, ErrorKind::kNotFound);
  std::vector<raw::Page> pages;
  for (const ObjectInfo& object :
       TRY(folder.store().list(is_complete ? folder.uri_of("_bad") : folder.uri()))) {
    const raw::Page page{
        .file = object.uri.substr(folder.uri().size() + 1), .time = object.modified, .size = object.size};
    if (is_bad(page) || !page.file.starts_with('_')) pages.push_back(page);
  }
  if (is_complete) pages.append_range(TRY(manifest).pages);
  return pages;
}

// Each stage as its last attempt left it. One that was done is not timed again by a repeat.
Json stages_of(const CrawlRecord& crawl, const Json& attempts, bool has_load) {
  Json stages = Json::array();
  for (const auto& [name, is_done] : {std::pair<std::string, bool>{"crawl", crawl.number > 0},
                                      {"signal", crawl.signalled},
                                      {"load", crawl.published && crawl.error.empty()}}) {
    Json stage{{"name", name}, {"state", "pending"}, {"started_at", nullptr}, {"ms", nullptr}};
    for (const Json& attempt : attempts) {
      for (const Json& one : attempt.at("stages")) {
        if (one.at("name") == name && (stage["state"] != "done" || name == "load")) stage = one;
      }
    }
    const bool was_tried = stage["state"] != "pending";
    // An attempt that is killed leaves no journal, and nor does a replay.
    if (is_done && stage["state"] != "done") {
      stage.update({{"state", "done"}, {"started_at", nullptr}, {"ms", nullptr}});
    }
    if (name != "load" || has_load || was_tried) stages.push_back(std::move(stage));
  }
  return stages;
}

// Of a leader's run, those that it has dealt to its streams; of a stream's, that of its leader.
Result<Json> related_runs(const Lake& lake, const Pipeline& pipeline, Timestamp slot) {
  std::vector<std::string> names;
  if (pipeline.is_leader()) names = lake.project.pipelines_of(pipeline.name);
  if (!pipeline.leader().empty()) names = {pipeline.leader()};
  std::erase(names, pipeline.name);
  Json related = Json::array();
  for (const std::string& name : names) {
    const std::vector<CrawlRecord> crawls = TRY(lake.runs.of_slot(name, slot));
    if (crawls.empty()) continue;
    related.push_back(
        {{"pipeline", name}, {"run_id", crawls.back().run_id}, {"rows", or_null(crawls.back().rows)}});
  }
  return related;
}

}  // namespace

Result<Json> run_detail(const Lake& lake, const std::string& run_id) {
  const CrawlRecord crawl = TRY(find_crawl(lake, run_id));
  std::vector<CrawlRecord> of_slot = TRY(lake.runs.of_slot(crawl.pipeline, crawl.slot));
  std::ranges::reverse(of_slot);
  Json json =
      TRY(runs(lake, of_slot)).at(std::ranges::find(of_slot, run_id, &CrawlRecord::run_id) - of_slot.begin());

  Json attempts = Json::array();
  for (const std::string& text : TRY(lake.runs.journals(run_id))) attempts.push_back(TRY(parse_json(text)));
  const auto table = table_of(lake.project, crawl.pipeline);
  const auto pipeline = lake.project.pipeline(crawl.pipeline);
  json["related"] = pipeline ? TRY(related_runs(lake, *pipeline, crawl.slot)) : Json::array();
  const auto job =
      of_slot[0].run_id == run_id ? TRY(lake.jobs.find(crawl.pipeline, crawl.slot)) : std::nullopt;
  // Of a run whose process was ended, only its job knows why.
  if (job && !job->error.empty() && crawl.error.empty() && !crawl.is_finished()) json["error"] = job->error;
  json.update({{"slot_end", format_timestamp(crawl.slot_end)},
               {"table", table ? Json(table->text()) : Json()},
               {"wait", job && job->state == Job::State::kWaiting ? wait_of(*job, false) : Json()},
               {"stages", stages_of(crawl, attempts, table || (pipeline && pipeline->is_leader()))},
               {"checks", Json::array()},
               {"rejects", 0},
               {"rejects_sql", nullptr}});
  for (Json& attempt : attempts) {
    if (!attempt["stages"].empty() && attempt["stages"].back()["name"] == "load") {
      json.update({{"checks", attempt["checks"]}, {"rejects", attempt["rejects"]}});
    }
    for (const char* key : {"stages", "checks", "rejects"}) attempt.erase(key);
  }
  json["attempts"] = std::move(attempts);
  if (table && json["rejects"] > 0) {
    json["rejects_sql"] =
        fmt::format("SELECT reason, record, _page, _position FROM {} WHERE {} = {} ORDER BY _page, _position",
                    query::quote_table(rejects_of(*table)), kRunIdColumn, query::quote_text(run_id));
  }

  const std::vector<raw::Page> pages = TRY(pages_of(lake.folder_of(crawl)));
  json.update({{"file_count", pages.size()}, {"files", Json::array()}});
  for (const raw::Page& page : pages | std::views::take(kMaxFiles)) {
    json["files"].push_back({{"file", page.file.empty() ? Json() : Json(page.file)},
                             {"url", page.url.empty() ? Json() : Json(page.url)},
                             {"status", page.status == 0 ? Json() : Json(page.status)},
                             {"time", format_timestamp(page.time)},
                             {"size", page.size},
                             {"records", or_null(page.records)},
                             {"bad", is_bad(page)}});
  }
  return json;
}

Result<Json> raw_page(const Lake& lake, const std::string& run_id, const std::string& file) {
  const raw::Folder folder = lake.folder_of(TRY(find_crawl(lake, run_id)));
  const std::vector<raw::Page> pages = TRY(pages_of(folder));
  if (file.empty() || !std::ranges::contains(pages, file, &raw::Page::file)) {
    return fail(ErrorKind::kNotFound, "the run has no page `{}`", excerpt(file));
  }
  auto stored = lake.store.open(folder.uri_of(file));
  if (failed_with(stored, ErrorKind::kNotFound)) {
    return fail(ErrorKind::kNotFound, "the page is gone, most likely by `tarn prune`");
  }
  raw::Page page = *std::ranges::find(pages, file, &raw::Page::file);
  if (page.checksum.empty()) page.checksum = TRY(checksum_of(*TRY(std::move(stored))));
  const auto stream = TRY(folder.open(page));
  std::string text(kMaxTextLength + 1, '\0');
  const std::size_t size = TRY(stream->read(text));
  text.resize(std::min(size, kMaxTextLength));
  return Json{{"text", std::move(text)}, {"truncated", size > kMaxTextLength}};
}

}  // namespace tarn::report
