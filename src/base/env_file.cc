#include "base/env_file.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include "base/text.h"

namespace tarn {
namespace {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(line.size());
  return line;
}

// `text` starts at the opening quote. None if that is never closed.
std::optional<std::string> take_quoted(std::string_view& text) {
  const char quote = text[0];
  std::string value;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i] == quote) {
      text.remove_prefix(i + 1);
      return value;
    }
    const std::size_t escape = quote == '"' && text[i] == '\\' && i + 1 < text.size()
                                   ? std::string_view(R"(nrt"\$)").find(text[i + 1])
                                   : std::string_view::npos;
    value += escape == std::string_view::npos ? text[i] : (++i, "\n\r\t\"\\$"[escape]);
  }
  return std::nullopt;
}

Result<std::string> take_value(std::string_view& text) {
  const std::string_view start = trim(text.substr(0, text.find('\n')));
  if (start.starts_with("\u201c") || start.starts_with("\u2018"))
    return fail("this line has curly quotes; replace them by straight ones");
  if (!start.starts_with('"') && !start.starts_with('\'')) {
    const std::string_view line = take_line(text);
    return std::string(trim(line.substr(0, std::min(line.find(" #"), line.find("\t#")))));
  }
  text.remove_prefix(start.begin() - text.begin());
  auto value = take_quoted(text);
  if (!value) return fail("a quote is never closed");
  if (const std::string_view rest = trim(take_line(text)); !rest.empty() && !rest.starts_with('#'))
    return fail("there is text after the closing quote; put the whole value in single quotes");
  return *std::move(value);
}

}  // namespace

bool is_variable_name(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

Result<std::map<std::string, std::string>> parse_env_file(std::string_view text) {
  if (!is_utf8(text) || text.contains('\0'))
    return fail(ErrorKind::kUsage, "1: this is not UTF-8 text; save the file as UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const std::string all = replace_all(replace_all(std::string(text), "\r\n", "\n"), "\r", "\n");

  std::map<std::string, std::string> values;
  for (std::string_view rest = all; !rest.empty(); rest.remove_prefix(rest.empty() ? 0 : 1)) {
    const std::string_view before(all.data(), all.size() - rest.size());
    const auto refuse = [&](std::string_view reason) {
      return fail(ErrorKind::kUsage, "{}: {}", std::ranges::count(before, '\n') + 1, reason);
    };
    const std::string_view line = trim(rest.substr(0, rest.find('\n')));
    if (line.empty() || line.starts_with('#')) {
      take_line(rest);
      continue;
    }
    std::string_view name = trim(line.substr(0, line.find('=')));
    if (name.starts_with("export ")) name = trim(name.substr(name.find(' ')));
    // Other programs read this file too, and may have names with dots or dashes.
    if (!line.contains('=') ||
        !is_variable_name(replace_all(replace_all(std::string(name), ".", ""), "-", "")))
      return refuse("expected NAME=VALUE; a value of several lines needs quotes");
    rest.remove_prefix(rest.find('=') + 1);
    auto value = take_value(rest);
    if (!value) return refuse(value.error().message);
    values[std::string(name)] = *std::move(value);
  }
  return values;
}

}  // namespace tarn
