#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "decode/column.h"
#include "decode/members.h"
#include "decode/names.h"
#include "storage/arrow_status.h"

namespace tarn::decode {
namespace {

// Each entry becomes an object, with `$key` in front.
void entries_to_rows(JsonWalker& json, std::string& rows) {
  for (bool more_entries = json.enter('}'); more_entries; more_entries = json.next('}')) {
    rows += rows.size() == 1 ? "{" : ",{";
    append_member(rows, "$key", fmt::format("\"{}\"", json.take_key()));
    for_each_member(json,
                    [&](std::string_view key, std::string_view value) { append_member(rows, key, value); });
    rows += '}';
  }
}

// A member that is not an array, such as a status beside the columns, is repeated in every row.
Status columns_to_rows(JsonWalker& json, std::string& rows) {
  struct Column {
    std::string_view key;
    bool is_array;
    std::vector<std::string_view> values;
  };
  std::vector<Column> columns;
  for (bool more_columns = json.enter('}'); more_columns; more_columns = json.next('}')) {
    const std::string_view key = json.take_key();
    Column& column = columns.emplace_back(key, json.peek() == '[');
    if (!column.is_array) {
      column.values.push_back(take(json));
      continue;
    }
    for (bool more = json.enter(']'); more; more = json.next(']')) column.values.push_back(take(json));
  }

  const auto first = std::ranges::find(columns, true, &Column::is_array);
  if (first == columns.end()) {
    return columns.empty() ? Status() : fail("its records have no array, which `shape: columns` needs");
  }
  for (const Column& column : columns) {
    if (!column.is_array || column.values.size() == first->values.size()) continue;
    return fail("its columns differ in length: `{}` has {} and `{}` has {}", excerpt(first->key),
                first->values.size(), excerpt(column.key), column.values.size());
  }
  for (std::size_t row = 0; row < first->values.size(); ++row) {
    if (rows.size() > 4 * kMaxRecordBytes) {
      return fail("as rows it is over the limit of {}", format_bytes(4 * kMaxRecordBytes));
    }
    rows += row == 0 ? "{" : ",{";
    for (const Column& column : columns) {
      append_member(rows, column.key, column.values[column.is_array ? row : 0]);
    }
    rows += '}';
  }
  return {};
}

Status add_to_records(Chunk& chunk, std::span<const FolderValue> folders) {
  thread_local JsonWalker json;
  std::string rows = "[";
  std::vector<Chunk::Line> lines;
  TRY(json.for_each_record(chunk, [&](std::int64_t position) {
    if (!lines.empty()) rows += ',';
    lines.push_back({rows.size(), position});
    rows += '{';
    std::vector<bool> is_present(folders.size());
    for_each_member(json, [&](std::string_view key, std::string_view value) {
      append_member(rows, key, value);
      for (std::size_t i = 0; i < folders.size(); ++i)
        is_present[i] = is_present[i] || json.key(key) == folders[i].key;
    });
    for (std::size_t i = 0; i < folders.size(); ++i) {
      if (is_present[i] || !folders[i].value) continue;
      if (!rows.ends_with('{')) rows += ',';
      append_json_string(rows, folders[i].key);
      rows += ':';
      const std::string& value = *folders[i].value;
      if (!chunk.notation.untyped && is_plain_integer(value)) {
        rows += value;
      } else {
        append_json_string(rows, value);
      }
    }
    rows += '}';
    return true;
  }));
  chunk.counts_records = chunk.lines.empty();
  chunk.lines = std::move(lines);
  chunk.records.clear();
  chunk.whole_document = false;
  chunk.text.assign(rows += ']');
  return {};
}

Status add_to_columns(Chunk& chunk, std::span<const FolderValue> folders) {
  const std::vector<std::string> names = chunk.columns->schema()->field_names();
  const auto rows = static_cast<std::size_t>(chunk.columns->num_rows());
  for (const auto& [key, value] : folders) {
    if (std::ranges::contains(names, fold_header(key), fold_header)) continue;
    Column column({iceberg::TypeKind::kString}, rows);
    for (std::size_t row = 0; value && row < rows; ++row) column.set_bytes(row, *value);
    chunk.columns = TRY_ARROW(chunk.columns->AddColumn(chunk.columns->num_columns(), key,
                                                       arrow::MakeArray(column.finish(rows, arrow::utf8()))));
  }
  return {};
}

}  // namespace

Status add_folder_values(Chunk& chunk, std::span<const FolderValue> folders) {
  return chunk.columns ? add_to_columns(chunk, folders) : add_to_records(chunk, folders);
}

Status reshape(Chunk& chunk, RecordShape shape) {
  JsonWalker json;
  std::string rows = "[";
  Status status;
  TRY(json.walk(chunk, [&] {
    if (json.peek() == '[') {
      // Many servers write an empty object as an empty array.
      if (json.skip(0)) status = fail("its records are an array; remove `shape` from source.records");
    } else if (shape == RecordShape::kEntries) {
      entries_to_rows(json, rows);
    } else {
      status = columns_to_rows(json, rows);
    }
    return true;
  }));
  chunk.reset();
  chunk.text.assign(rows += ']');
  return status;
}

}  // namespace tarn::decode
