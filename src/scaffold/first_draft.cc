#include "scaffold/first_draft.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "config/values.h"
#include "decode/inference.h"
#include "decode/names.h"
#include "decode/split.h"
#include "scaffold/api_guess.h"
#include "source/http/paging/envelope.h"
#include "stage/table_layout.h"

namespace tarn {
namespace {

using iceberg::TypeKind;

// Returns what the file is to say for a value: the value, or the name of a variable in place of a credential.
std::string without_credential(std::string_view name, std::string_view value, FirstDraft& draft) {
  if (value.contains("${") || secrecy_by_name(name) != Secrecy::kCredential) return std::string(value);
  const std::size_t scheme =
      value.starts_with("Bearer ") || value.starts_with("Basic ") ? value.find(' ') + 1 : 0;
  std::string variable = scheme > 0 ? "token" : decode::snake_case(name);
  for (char& c : variable) {
    c = std::isalnum(static_cast<unsigned char>(c)) ? static_cast<char>(std::toupper(c)) : '_';
  }
  const std::string reference = fmt::format("${{{}}}", variable);
  remember_secret(value.substr(scheme), reference, Secrecy::kCredential);
  draft.variables.push_back(variable);
  return std::string(value.substr(0, scheme)) + reference;
}

// Fills in the request for now, and returns its lines for the file.
Result<std::string> write_request(const DraftRequest& request, const std::string& folder,
                                  crawl::HttpSettings& source, FirstDraft& draft) {
  const std::size_t query = std::min(request.url.find('?'), request.url.size());
  std::string url = request.url.substr(0, query);
  for (const std::string_view pair : query < request.url.size()
                                         ? split(std::string_view(request.url).substr(query + 1), '&')
                                         : std::vector<std::string_view>()) {
    const std::size_t value = std::min(pair.find('='), pair.size() - 1) + 1;
    url.append(url.size() == query ? "?" : "&")
        .append(pair.substr(0, value))
        .append(without_credential(pair.substr(0, value - 1), pair.substr(value), draft));
  }
  source.url = TRY(Template::parse({request.url, folder}));
  std::string yaml = fmt::format("    url: {}\n", json_string(url));
  if (!request.headers.empty()) yaml += "    headers:\n";
  for (const std::string& header : request.headers) {
    const std::size_t colon = header.find(':');
    if (colon == std::string::npos || !is_header_name(trim(header.substr(0, colon))) ||
        header.find_first_of("\r\n") != std::string::npos) {
      return fail(ErrorKind::kUsage,
                  "write a header as 'Name: value', on one line and with no space in its name");
    }
    const std::string name(trim(header.substr(0, colon)));
    const std::string value(trim(header.substr(colon + 1)));
    source.headers.push_back({name, TRY(Template::parse({value, folder}))});
    yaml += fmt::format("      {}: {}\n", to_yaml(name), json_string(without_credential(name, value, draft)));
  }
  return yaml;
}

std::string write_source(const ApiGuess& guess, FirstDraft& draft) {
  const decode::Reading& reading = guess.reading;
  std::string yaml = fmt::format("    # Paging: {}.\n", guess.paging_reason);
  if (!guess.paging.empty()) yaml += "    paginate:\n";
  for (const auto& [key, value] : guess.paging) yaml += fmt::format("      {}: {}\n", key, value);

  const std::string place =
      reading.records.empty() ? "the response itself" : "`" + excerpt(decode::to_text(reading.records)) + "`";
  yaml += fmt::format("  # Records: {}; {}.\n", place, guess.records_reason);
  if (reading.format != decode::Format::kJson) yaml += fmt::format("  format: {}\n", name_of(reading.format));
  if (reading.shape != decode::RecordShape::kRows) {
    yaml += fmt::format("  records:\n    shape: {}\n",
                        reading.shape == decode::RecordShape::kColumns ? "columns" : "entries");
    if (!reading.records.empty()) yaml += fmt::format("    path: {}\n", to_yaml(reading.records));
  } else if (!reading.records.empty()) {
    yaml += fmt::format("  records: {}\n", to_yaml(reading.records));
  }
  draft.guesses.push_back(fmt::format("records: {}; {}", place, guess.records_reason));
  draft.guesses.push_back(fmt::format(
      "paging: {}; {}", guess.paging.empty() ? "none" : guess.paging[0].second, guess.paging_reason));
  return yaml;
}

// A better type that the first record hints at, but cannot prove.
std::string_view hint_for(const iceberg::Type& type, const decode::FieldValue& example) {
  const auto integer = parse_integer(example.text).value_or(0);
  if (type.kind == TypeKind::kLong && integer > 1'000'000'000'000 && integer < 2'500'000'000'000) {
    return "  # a time? type: timestamptz, unit: ms";
  }
  if (type.kind == TypeKind::kLong && integer > 1'000'000'000 && integer < 2'500'000'000) {
    return "  # a time? type: timestamptz, unit: s";
  }
  if (type.kind != TypeKind::kString) return "";
  if (json_number_syntax(example.text) == NumberSyntax::kFraction) {
    return "  # a number? type: \"decimal(18,8)\"";
  }
  return "";
}

Result<std::string> write_columns(std::string_view body, const decode::Reading& reading, FirstDraft& draft) {
  decode::Shapes shapes;
  decode::ShapeInferrer inferrer;
  decode::ShapeMerger merger;
  const auto splitter = TRY(decode::split(body, reading));
  for (decode::Chunk chunk; TRY(splitter->next(chunk));)
    merger.add(TRY(inferrer.infer(chunk, 0, nullptr)), chunk.notation);
  shapes.records = merger.finish({});
  const decode::Layout layout = TRY(plan_table_layout({{}, {}}, shapes)).records;

  std::vector<decode::Path> paths;
  paths.reserve(layout.bindings.size());
  for (const decode::Binding& binding : layout.bindings) paths.push_back(*binding.from);
  std::vector<decode::FieldValue> first;
  TRY(decode::scan_page(body, reading,
                        std::span(paths).first(std::min(paths.size(), decode::kMaxPickedPaths)),
                        [&](std::int64_t, auto values) -> Status {
                          if (first.empty()) first.assign_range(values);
                          return {};
                        }));
  first.resize(paths.size());

  std::string yaml =
      "  # A declared type is a contract: a record that breaks it fails the load. Delete a line to have\n"
      "  # that column inferred from all the records instead, as any key that is not listed is.\n  "
      "columns:\n";
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const iceberg::Field& field = layout.fields[i];
    // A declaration would need a `format` or a `unit` for these.
    const bool is_odd_time =
        layout.bindings[i].spelling.order != DateOrder::kUnknown ||
        (field.type.is_timestamp() && shapes.records.find(paths[i])->has(decode::Shape::kMayMerge));
    if (field.type.is_nested() || is_odd_time) {
      yaml += fmt::format("    # {} is inferred; so far it is {}\n", printable(field.name),
                          excerpt(field.type.text(), 200));
    } else {
      yaml += fmt::format("    {}: {{from: {}, type: {}}}{}\n", to_yaml(field.name), to_yaml(paths[i]),
                          to_yaml(field.type.text()), hint_for(field.type, first[i]));
    }
  }
  draft.guesses.push_back(fmt::format("columns: {}, typed by this one response", layout.fields.size()));
  return yaml;
}

}  // namespace

Result<FirstDraft> draft_pipeline(const Lake& lake, const DraftRequest& request) {
  FirstDraft draft;
  // Link paging is set so that the receipt has that header.
  crawl::HttpSettings source;
  source.paging.type = crawl::Paging::Type::kLinkHeader;
  source.attempts = 1;
  source.max_wait = {};
  const std::string request_lines = TRY(write_request(request, lake.project.folder, source, draft));
  const auto first = crawl::build_request(source, {});
  if (!first) return fail(ErrorKind::kUsage, "{}", first.error().message);

  const budget::Gate gate(lake.http, lake.shared, lake.clock, lake.project.limits);
  const crawl::Fetched response =
      TRY(crawl::Fetcher(source, {}, gate)
              .fetch({}, [](const crawl::Fetched&) { return Status(); }, nullptr, {}));
  // Before the guess too, which could take the details of an error for records.
  TRY(crawl::check_no_error(crawl::Envelope::of(response.body, {})));
  const ApiGuess guess = TRY(guess_api(first->request.url, response));
  TRY(crawl::check_no_error(crawl::Envelope::of(response.body, guess.reading)));
  const std::string source_lines = write_source(guess, draft);
  draft.yaml = fmt::format(
      "# Drafted by `tarn init` from one response. Check the guesses against the API's documentation.\n"
      "# schedule: \"0 * * * *\"\nsource:\n  http:\n{}{}table:\n  name: api.{}\n"
      "  # Each run fetches everything, so it replaces the table. To keep every run's rows, use append.\n  "
      "mode: overwrite\n{}",
      request_lines, source_lines, decode::snake_case(request.name),
      TRY(write_columns(response.body, guess.reading, draft)));
  return draft;
}

}  // namespace tarn
