#include "source/command/singer/config_secrets.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include "base/json.h"
#include "base/text.h"
#include "source/command/setting_secrets.h"

namespace tarn::command {
namespace {

// As text, since a JSON library may round a bookmark.
std::string change_strings(std::string_view json, const std::function<std::string(std::string)>& change) {
  std::string out;
  for (std::size_t start = 0; (start = json.find('"')) != std::string_view::npos;) {
    std::size_t end = start + 1;
    while (end < json.size() && json[end] != '"') end += json[end] == '\\' ? 2 : 1;
    const std::string_view token = json.substr(start, end + 1 - start);
    out += json.substr(0, start);
    json.remove_prefix(start + token.size());
    const Json text = parse_json(token).value_or(Json());
    const bool is_value = text.is_string() && !trim(json).starts_with(':');
    const std::string changed = is_value ? change(text.get<std::string>()) : "";
    out += is_value && changed != text.get<std::string>() ? json_string(changed) : std::string(token);
  }
  return out.append(json);
}

// A password may well be a word in the name of a stream.
bool stands_in(const std::string& text, const std::string& secret) {
  constexpr std::size_t kMinLength = 4;
  constexpr std::size_t kSureLength = 16;
  const bool is_name = std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) || std::string_view("_-.").contains(static_cast<char>(c));
  });
  return secret.size() >= kMinLength && (text == secret || secret.size() >= kSureLength || !is_name);
}

}  // namespace

Result<ConfigSecrets> ConfigSecrets::of(const TemplateTree& config,
                                        const std::map<std::string, Template>& environment,
                                        const Variables& variables) {
  ConfigSecrets all;
  TRY(all.add("config", config, variables));
  for (const auto& [name, text] : environment) TRY(all.add("env." + name, text, variables));
  return all;
}

Status ConfigSecrets::add(const std::string& name, const TemplateTree& tree, const Variables& variables) {
  if (tree.kind == TemplateTree::Kind::kTemplate) return add(name, tree.text, variables);
  for (const auto& [i, child] : std::views::enumerate(tree.children))
    TRY(add(
        fmt::format("{}.{}", name, tree.kind == TemplateTree::Kind::kArray ? std::to_string(i) : child.key),
        child, variables));
  return {};
}

Status ConfigSecrets::add(const std::string& name, const Template& text, const Variables& variables) {
  const std::string value = TRY(text.render(variables));
  const std::vector<std::string> parts = remember_secrets_in(value);
  if (text.source().secrecy == Secrecy::kSetting && parts.empty() &&
      redact(value, Secrecy::kCredential) == value)
    return {};
  secrets_.emplace_back(fmt::format("${{{}}}", name), value);
  for (const auto& [i, part] : std::views::enumerate(parts))
    secrets_.emplace_back(fmt::format("${{{}:{}}}", name, i), part);
  return {};
}

std::string ConfigSecrets::hide(std::string_view json) const {
  if (secrets_.empty()) return std::string(json);
  return change_strings(json, [this](std::string text) {
    for (const auto& [label, value] : secrets_) {
      if (stands_in(text, value)) text = replace_all(std::move(text), value, label);
    }
    return text;
  });
}

std::string ConfigSecrets::restore(std::string_view json) const {
  if (!json.contains("${")) return std::string(json);
  return change_strings(json, [this](std::string text) {
    for (const auto& [label, value] : secrets_) text = replace_all(std::move(text), label, value);
    return text;
  });
}

}  // namespace tarn::command
