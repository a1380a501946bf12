#include "source/page_keys.h"

#include <algorithm>

#include "storage/encoding.h"

namespace tarn {
namespace {

using decode::Format;

template <typename Parse>
auto read_with(const YamlNode& node, Parse parse) -> decltype(parse("")) {
  return node.here(parse(TRY(node.text())));
}

Result<decode::CsvOptions> read_csv(const YamlNode& csv) {
  TRY(csv.allow({"delimiter", "quote", "escape", "skip_rows", "skip_footer", "header", "header_rows",
                 "decimal", "thousands", "null_values", "encoding"}));
  decode::CsvOptions options;
  if (const auto node = csv["delimiter"]) options.delimiter = TRY(read_with(node, decode::parse_delimiter));
  if (const auto node = csv["quote"]) options.quote = TRY(read_with(node, decode::parse_quoting));
  if (const auto node = csv["escape"]) options.escape = TRY(read_with(node, decode::parse_quoting));
  if (const auto node = csv["skip_rows"]) options.skip_rows = TRY(node.integer(0));
  if (const auto node = csv["skip_footer"]) options.skip_footer = TRY(node.integer(0));
  if (const auto node = csv["header"]) options.header = TRY(node.boolean());
  if (const auto node = csv["header_rows"])
    options.header_rows = TRY(node.integer(1, decode::kMaxHeaderRows));
  if (const auto node = csv["decimal"]) options.decimal_mark = TRY(node.choice<bool>({".", ","})) ? ',' : '.';
  if (const auto node = csv["thousands"])
    options.thousands_mark = TRY(read_with(node, decode::parse_thousands));
  options.null_values = TRY(csv["null_values"].texts());
  TRY(csv.here(options.check()));
  return options;
}

Status read_records(const YamlNode& records, decode::Reading& reading) {
  reading.names_records = static_cast<bool>(records);
  if (records.is_map()) {
    TRY(records.allow({"path", "shape"}));
    if (const auto node = records["path"]) reading.records = TRY(node.path());
    if (const auto node = records["shape"]) {
      reading.shape = TRY(node.choice<decode::RecordShape>({"rows", "columns", "entries"}));
      if (reading.format == Format::kXml) return node.error("XML has no other shape; remove this key");
    }
  } else if (records) {
    reading.records = TRY(records.path());
  }
  return {};
}

Status read_file_options(const YamlNode& source, decode::Reading& reading) {
  const YamlNode xlsx = source["xlsx"];
  TRY(xlsx.allow({"sheet", "range"}));
  if (const auto node = xlsx["sheet"]) reading.sheet = TRY(node.text());
  if (const auto node = xlsx["range"]) reading.range = TRY(read_with(node, decode::CellRange::parse));
  if (const auto node = source["max_unpacked_size"]) {
    reading.max_unpacked = TRY(node.size_in_bytes(decode::kMaxUnpacked));
  }
  for (const YamlNode& node : {source["encoding"], source["csv"]["encoding"]}) {
    if (!node) continue;
    if (!reading.encoding.empty()) return node.error("source.encoding is the same key; remove one");
    reading.encoding = TRY(node.text());
    TRY(node.here(check_encoding(reading.encoding)));
  }
  return {};
}

Status check_keys_suit(const YamlNode& source, Format format) {
  const auto is_among = [&](std::initializer_list<Format> formats) {
    return format == Format::kZip || std::ranges::contains(formats, format);
  };
  if (source["records"] && !is_among({Format::kJson, Format::kXml})) {
    return source["records"].error(
        "only the formats `json` and `xml` have a place for their records; remove this key");
  }
  if (source["csv"] && !is_among({Format::kCsv, Format::kXlsx, Format::kXml}))
    return source["csv"].error("this needs `format: csv`");
  if (source["xlsx"] && !is_among({Format::kXlsx})) return source["xlsx"].error("this needs `format: xlsx`");
  return {};
}

}  // namespace

std::vector<std::string> with_format_keys(std::vector<std::string> keys) {
  keys.insert(keys.begin(), {"format", "records", "csv", "xlsx", "encoding", "max_unpacked_size"});
  return keys;
}

Result<decode::Reading> read_page_format(const SourceFile& file, std::optional<Format> usual) {
  const YamlNode source = file.root["source"];
  decode::Reading reading{.format = usual.value_or(Format::kJson),
                          .csv = TRY(read_csv(source["csv"])),
                          .max_broken = file.table ? file.table->max_rejects : 0};
  if (const auto node = source["format"]) reading.format = TRY(node.choice<Format>(decode::format_names()));
  TRY(read_records(source["records"], reading));
  TRY(read_file_options(source, reading));
  if (usual || source["format"]) TRY(check_keys_suit(source, reading.format));
  if (file.table && reading.format == Format::kBytes) {
    return file.root["table"].error("format `bytes` is only landed and signalled; remove this key");
  }
  return reading;
}

Result<Compression> read_compression(const SourceFile& file) {
  const YamlNode node = file.root["source"]["compression"];
  return node ? node.choice<Compression>({"none", "gzip", "zstd"}) : Compression::kNone;
}

}  // namespace tarn
