#include "source/http/cursor/rewind.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "source/http/cursor/definition.h"
#include "source/http/cursor/ordinal.h"

namespace tarn::crawl {
namespace {

using decode::FieldValue;

// Of all that the crawl has got to.
std::vector<FieldValue> end_values(const raw::Manifest& manifest) {
  std::vector<FieldValue> values;
  for (const raw::CursorState& cursor : std::views::values(manifest.end_cursors)) {
    values.append_range(std::array{cursor.value, cursor.pending});
    for (const raw::EarlyRecord& record : cursor.ahead) values.push_back(record.value);
  }
  std::erase_if(values, [](const FieldValue& value) { return !value.has_value(); });
  return values;
}

// Spelled as the cursor's own values are, since it is sent to the API.
Result<Ordinal> read_position(const HttpPipeline& pipeline, const raw::Manifest& manifest,
                              const std::string& text) {
  if (!pipeline.is_incremental() || manifest.cursor_field.empty()) {
    return fail(ErrorKind::kUsage, "{0} has no cursor to move; start over with `tarn reset {0}`",
                pipeline.name);
  }
  TRY(check_same_meaning(pipeline, manifest));
  const Incremental& settings = *pipeline.http.incremental;
  const std::vector<FieldValue> values = end_values(manifest);
  const FieldValue sample = values.empty() ? settings.initial : values[0];
  const bool is_number =
      json_number_syntax(text) != NumberSyntax::kInvalid && sample.kind != FieldValue::Kind::kString;

  std::optional<Ordinal> position;
  if (const auto read = Ordinal::parse(
          {is_number ? FieldValue::Kind::kNumber : FieldValue::Kind::kString, text}, settings.format);
      read && !text.empty()) {
    const auto model = Ordinal::parse(sample, settings.format);
    position = model ? read->spelled_like(*model) : *read;
  }
  if (!position) {
    return fail(ErrorKind::kUsage, "`{}` is no value of the cursor `{}`{}", excerpt(text),
                manifest.cursor_field,
                sample.has_value() ? ", whose values are like " + excerpt(sample.text) : "");
  }
  if (position->is_after(std::max(system_clock().now(), manifest.finished_at) + kMaxZoneOffset,
                         cursor_settings(pipeline).unit)) {
    return fail(ErrorKind::kUsage, "`{}` is in the future, and would hide every record until then",
                excerpt(text));
  }
  return *position;
}

Result<bool> is_at_or_past(const FieldValue& value, const Ordinal& position, const HttpPipeline& pipeline) {
  return TRY(TRY(Ordinal::parse(value, pipeline.http.incremental->format)).compare(position)) >= 0;
}

Status skip_from(const HttpPipeline& pipeline, const raw::Folder& folder, const Ordinal& position,
                 raw::Page& page) {
  const std::string body = TRY(TRY(folder.open(page))->read_all(std::numeric_limits<std::int32_t>::max()));
  TRY(decode::scan_page(body, reading_of(pipeline.reading, page),
                        std::array{pipeline.http.incremental->field},
                        [&](std::int64_t number, std::span<const FieldValue> values) -> Status {
                          if (page.skipped.contains(number) || is_undated(values[0])) return {};
                          if (TRY(is_at_or_past(values[0], position, pipeline))) page.skipped.add(number);
                          return {};
                        }));
  return {};
}

}  // namespace

// The crawls are cut back already, and what lies between the two positions would never be fetched.
Status CursorRewinder::check(const raw::Manifest& last, const std::string& position) const {
  const FieldValue& cut = last.cut_at;
  if (!cut.has_value() ||
      !precedes(cut, {FieldValue::Kind::kString, position}, pipeline_.http.incremental->format)) {
    return {};
  }
  return fail(ErrorKind::kUsage, "{0} has been reset to {1}, which is earlier; first run `tarn run {0}`",
              pipeline_.name, excerpt(cut.json()));
}

Result<bool> CursorRewinder::reaches(const raw::Manifest& manifest, const std::string& position) const {
  const Ordinal target = TRY(read_position(pipeline_, manifest, position));
  if (manifest.cut_at.has_value() &&
      !precedes(target.value(), manifest.cut_at, pipeline_.http.incremental->format)) {
    return false;
  }
  for (const FieldValue& value : end_values(manifest)) {
    if (TRY(is_at_or_past(value, target, pipeline_))) return true;
  }
  return false;
}

Status CursorRewinder::rewind(const raw::Folder& from, const raw::Folder& to, const std::string& run_id,
                              const std::string& position, bool keep_records) const {
  raw::Manifest manifest = TRY(from.read_manifest());
  const Ordinal target = TRY(read_position(pipeline_, manifest, position));
  const std::string& format = pipeline_.http.incremental->format;
  for (raw::Page& page : manifest.pages) {
    const Status copied = from.copy_page(page, to.uri_of(page));
    if (failed_with(copied, ErrorKind::kNotFound)) {
      return fail(
          "the raw page {} has been pruned or lost, so the cursor cannot be moved; start over with "
          "`tarn reset {}`",
          from.uri_of(page), pipeline_.name);
    }
    TRY(within(from.uri_of(page), copied));
    if (!keep_records) TRY(within(from.uri_of(page), skip_from(pipeline_, from, target, page)));
  }

  // The cursors stay, since they say which records are this crawl's and which the next one's.
  manifest.run_id = run_id;
  manifest.pipeline = pipeline_.name;
  if (manifest.cursor_definition) manifest.cursor_definition->initial = chain_initial(pipeline_, manifest);
  manifest.restart_at = target.value();
  if (keep_records) return to.write_manifest(manifest);
  if (!manifest.cut_at.has_value() || precedes(target.value(), manifest.cut_at, format)) {
    manifest.cut_at = target.value();
  }
  for (raw::CursorState& cursor : std::views::values(manifest.end_cursors)) {
    std::erase_if(cursor.ahead, [&](const raw::EarlyRecord& record) {
      return !precedes(record.value, manifest.cut_at, format);
    });
  }
  return to.write_manifest(manifest);
}

}  // namespace tarn::crawl
