#include "run/open_lineage.h"

#include "base/log.h"
#include "base/random.h"
#include "base/version.h"
#include "run/notify.h"

namespace tarn {
namespace {

constexpr std::string_view kSpecification = "https://openlineage.io/spec";

std::string producer() { return fmt::format("urn:tarn:{}", version()); }

Json facet(std::string_view name, std::string_view revision, Json fields) {
  fields.update(
      {{"_producer", producer()},
       {"_schemaURL", fmt::format("{0}/facets/{1}/{2}.json#/$defs/{2}", kSpecification, revision, name)}});
  return fields;
}

Json dataset(const std::string& space, const std::string& name) {
  return {{"namespace", space}, {"name", name}};
}

}  // namespace

LineageEvents::LineageEvents(const Lake& lake, const Pipeline& pipeline, const CrawlRecord& crawl)
    : lake_(lake),
      pipeline_(pipeline),
      crawl_(crawl),
      attempt_id_(lake.project.lineage ? random_uuid() : "") {
  send("START", Json::object());
}

void LineageEvents::finish(const Status& outcome) {
  if (outcome) return send("COMPLETE", Json::object());
  const Json error = facet("ErrorMessageRunFacet", "1-0-1",
                           {{"message", redact(outcome.error().message)}, {"programmingLanguage", "C++"}});
  send(failed_with(outcome, ErrorKind::kPostponed) ? "ABORT" : "FAIL", {{"errorMessage", error}});
}

void LineageEvents::send(std::string_view type, Json run_facets) {
  if (attempt_id_.empty()) return;
  run_facets["nominalTime"] = facet("NominalTimeRunFacet", "1-0-1",
                                    {{"nominalStartTime", format_timestamp(crawl_.slot)},
                                     {"nominalEndTime", format_timestamp(crawl_.slot_end)}});
  const Status sent =
      post_json(lake_, *lake_.project.lineage,
                {{"eventType", type},
                 {"eventTime", format_timestamp(lake_.clock.now())},
                 {"producer", producer()},
                 {"schemaURL", fmt::format("{}/2-0-2/OpenLineage.json#/$defs/RunEvent", kSpecification)},
                 {"run", {{"runId", attempt_id_}, {"facets", std::move(run_facets)}}},
                 {"job", dataset(lake_.project.lineage_namespace, pipeline_.name)},
                 {"inputs", inputs()},
                 {"outputs", outputs(type == "COMPLETE")}});
  if (sent) return;
  log::warn("cannot send the OpenLineage event: {}", sent.error().message);
  attempt_id_.clear();
}

Json LineageEvents::inputs() const {
  Json all = Json::array();
  for (const Dataset& input : pipeline_.source->datasets) all.push_back(dataset(input.space, input.name));
  if (const TableQuery* sql = pipeline_.query()) {
    for (const TableName& table : lake_.catalog.match_tables(lake_.branch, sql->tables).value_or({})) {
      all.push_back(dataset(lake_.project.lineage_namespace, table.text()));
    }
  }
  return all;
}

Json LineageEvents::outputs(bool with_statistics) const {
  const std::string& space = lake_.project.lineage_namespace;
  Json all = Json::array({dataset(space, "raw/" + pipeline_.name)});
  if (!pipeline_.table) return all;
  all.push_back(dataset(space, pipeline_.table->name.text()));
  if (with_statistics && crawl_.rows) {
    all.back()["outputFacets"]["outputStatistics"] =
        facet("OutputStatisticsOutputDatasetFacet", "1-0-2", {{"rowCount", *crawl_.rows}});
  }
  for (const TableSettings* child : pipeline_.table->descendants())
    all.push_back(dataset(space, child->name.text()));
  return all;
}

}  // namespace tarn
