#include "config/yaml_node.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "decode/shape.h"

namespace tarn {

using decode::FieldValue;

Result<YamlNode> YamlNode::load(const std::string& path, const std::string& name,
                                const std::string& project_folder) {
  return root({name, project_folder}, TRY(parse_yaml(TRY(read_yaml_file(path, name)), name)));
}

YamlNode YamlNode::root(File file, std::shared_ptr<const YamlTree> tree) {
  return {std::make_shared<File>(std::move(file)), std::move(tree), "", "", 1};
}

std::unexpected<Error> YamlNode::located(const std::string& message) const {
  return fail(ErrorKind::kUsage, "{}:{}: {}{}{}{}", file_->name, line_,
              file_->part.empty() ? "" : file_->part + ": ", excerpt(path_), path_.empty() ? "" : ": ",
              message);
}

YamlNode YamlNode::child(const YamlTree::Entry& entry) const {
  return {file_, entry.value, path_.empty() ? entry.key : path_ + "." + entry.key, entry.key, entry.line};
}

YamlNode YamlNode::operator[](const std::string& key) const {
  static const auto nothing = std::make_shared<const YamlTree>();
  const YamlTree::Entry* found = tree_->find(key);
  return child(found ? *found : YamlTree::Entry{key, line_, nothing});
}

Result<std::vector<YamlNode>> YamlNode::entries() const {
  if (*this && !is_map()) return error("expected `key: value` pairs, each with a space after its colon");
  return std::vector(std::from_range,
                     std::views::transform(tree_->entries, [&](const auto& entry) { return child(entry); }));
}

Status YamlNode::allow(const std::vector<std::string>& keys) const {
  for (const YamlNode& entry : TRY(entries())) {
    if (std::ranges::contains(keys, entry.key_)) continue;
    // Inside { } a comma ends a value, and a colon with no space after it ends no key. What follows it may be
    // a secret.
    const std::string name = entry.key_.substr(0, entry.key_.find_first_of(": ="));
    const YamlNode place(file_, entry.tree_, path_, key_, entry.line_);
    if (name != entry.key_) {
      return place.error("unknown key `{}...`; write `key: value`, with a space after the colon",
                         excerpt(name, 40));
    }
    if (name.ends_with(')') || name.ends_with('>')) {
      return place.error("inside {{ }} a value with a comma needs quotes, as in \"decimal(18,8)\"");
    }
    return place.error("unknown key `{}`{}", excerpt(name, 40), suggestion(name, keys));
  }
  return {};
}

std::vector<YamlNode> YamlNode::items() const {
  std::vector<YamlNode> all;
  if (*this && !is_list()) all.push_back(*this);
  if (!is_list()) return all;
  for (const YamlTree::Entry& item : tree_->entries)
    all.push_back({file_, item.value, path_, key_, item.line});
  return all;
}

Result<std::string> YamlNode::text() const {
  if (!*this) return error("this is required, and has no value");
  if (!is_scalar()) return error("expected a single value, not a {}", is_map() ? "mapping" : "list");
  return tree_->text;
}

Result<std::vector<std::string>> YamlNode::texts() const {
  std::vector<std::string> all;
  for (const YamlNode& item : items()) all.push_back(TRY(item.text()));
  return all;
}

Result<std::int64_t> YamlNode::integer(std::int64_t least, std::int64_t greatest) const {
  const auto value = parse_scaled_integer(replace_all(TRY(text()), "_", ""));
  if (!value || *value < least || *value > greatest) {
    return error("expected a whole number from {} to {}, with no separators", least, greatest);
  }
  return *value;
}

Result<bool> YamlNode::boolean() const {
  bool value = false;
  if (!is_scalar() || !YAML::convert<bool>::decode(YAML::Node(tree_->text), value))
    return error("expected true or false");
  return value;
}

Result<Duration> YamlNode::duration(Duration least) const {
  const Duration value = TRY(here(parse_duration(TRY(text()))));
  if (value < least) return error("must be at least {}", format_duration(least));
  return value;
}

Result<std::int64_t> YamlNode::size_in_bytes(std::int64_t greatest) const {
  return here(parse_size(TRY(text()), greatest));
}

Result<std::int64_t> parse_size(std::string_view text, std::int64_t greatest) {
  static const std::map<std::string, std::int64_t, std::less<>> units{
      {"b", 1},         {"kb", 1000},     {"mb", 1'000'000}, {"gb", 1'000'000'000},
      {"kib", 1 << 10}, {"mib", 1 << 20}, {"gib", 1 << 30}};
  const std::string lower = ascii_lower(text);
  const std::size_t digits = std::min(lower.find_first_not_of("0123456789"), lower.size());
  const auto count = parse_integer(lower.substr(0, digits));
  const auto unit = units.find(trim(std::string_view(lower).substr(digits)));
  if (!count || *count < 1 || unit == units.end() || *count > greatest / unit->second) {
    return fail(ErrorKind::kUsage, "expected a size such as 16MB, of at most {}", format_bytes(greatest));
  }
  return *count * unit->second;
}

Result<decode::Path> YamlNode::path() const {
  if (is_list()) return texts();
  const std::string dotted = TRY(text());
  if (dotted.starts_with("$.") || dotted.ends_with("[*]")) {
    return error("a path is plain keys with dots between them, as in data.items");
  }
  return decode::parse_path(dotted);
}

Result<SecretText> YamlNode::secret(Secrecy secrecy) const {
  SecretText value{TRY(text()), file_->project_folder, secrecy};
  TRY(here(value.check()));
  return value;
}

Result<Template> YamlNode::text_template(Secrecy secrecy) const {
  return here(Template::parse({TRY(text()), file_->project_folder, secrecy}));
}

Result<FieldValue> YamlNode::scalar() const {
  if (!*this) return FieldValue{FieldValue::Kind::kNull};
  const std::string value = TRY(text());
  if (tree_->is_plain) {
    if (const auto truth = decode::parse_boolean(value)) {
      return FieldValue{FieldValue::Kind::kBoolean, *truth ? "true" : "false"};
    }
    if (json_number_syntax(value) != NumberSyntax::kInvalid)
      return FieldValue{FieldValue::Kind::kNumber, value};
  }
  return FieldValue{FieldValue::Kind::kString, value};
}

Result<std::string> YamlNode::json() const {
  if (!is_map() && !is_list()) return TRY(scalar()).json();
  std::vector<std::string> parts;
  for (const YamlNode& part : is_map() ? TRY(entries()) : items()) {
    parts.push_back((is_map() ? json_string(part.key_) + ":" : "") + TRY(part.json()));
  }
  return is_map() ? "{" + join(parts, ",") + "}" : "[" + join(parts, ",") + "]";
}

Status YamlNode::require_literal() const {
  const std::string all = TRY(json());
  if (all.contains("${") || all.contains("{{")) {
    return error("${{...}} and {{{{...}}}} are not expanded here; write the value out");
  }
  return {};
}

Result<std::size_t> YamlNode::index_in(const std::vector<std::string>& names) const {
  const std::string name = TRY(text());
  const auto found = std::ranges::find(names, ascii_lower(name));
  if (found == names.end()) return error("`{}` is not one of {}", excerpt(name, 40), join(names, ", "));
  return found - names.begin();
}

}  // namespace tarn
