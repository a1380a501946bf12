#include "backup/credentials.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <map>
#include <ranges>

#include "base/text.h"
#include "config/yaml_node.h"
#include "source/database/url.h"
#include "storage/local_store.h"

namespace tarn::backup {
namespace {

constexpr std::size_t kMinKeyLength = 16;

using Keys = std::vector<std::string>;  // from the top of the file down to a value

std::string real_path(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(path, ignored);
}

// There a word such as `key` or `token` names a column or a field.
bool describes_data(const Keys& keys) {
  constexpr std::array kPlaces{
      "table", "checks", "limits", "source.rows", "source.incremental", "source.http.paginate"};
  return std::ranges::contains(kPlaces, join(keys, "."));
}

bool looks_random(std::string_view value) {
  return value.size() >= (std::ranges::any_of(value, is_digit) ? 8U : 16U);
}

// `sort_key: created_at` and `token: ETH` are no credentials, but under `headers` a key need not look like
// one.
bool is_credential_name(std::string_view name, std::string_view value, bool is_likely) {
  const CredentialSign sign = credential_sign(name, false);
  if (sign == CredentialSign::kNone || name == "client_auth") return false;
  const bool is_ambiguous = ascii_lower(name).ends_with("key") || ascii_lower(name).contains("session");
  return is_likely || sign == CredentialSign::kSure || value.contains("${") ||
         (looks_random(value) && (!is_ambiguous || std::ranges::any_of(value, is_digit)));
}

bool is_credential(const Keys& keys, const YAML::Node& parent, std::string_view value) {
  if (keys.empty()) return false;
  const std::string& key = keys.back();
  const std::string section = keys.size() > 1 ? keys[keys.size() - 2] : "";
  if (section == "auth" && key == "username" && parent.IsMap()) {
    return !parent["password"] || parent["password"].Scalar().empty();
  }
  if (section == "auth" && (key == "service_account" || key == "passphrase")) return true;
  if (value.contains("PRIVATE KEY-----")) return true;
  if (section == "auth" && key == "token" && parent.IsMap() && parent["url"])
    return false;  // a login's is a path
  if ((section == "auth" && key == "value") || (section == "alerts" && key == "webhook")) return true;
  return is_credential_name(key, value,
                            section == "auth" || section == "headers" || section == "env" || section == "s3");
}

using NamedParts = std::vector<std::pair<std::string, std::string_view>>;

// Those of a URL's query or a form, and those of JSON that was written as one string.
void add_credential_fields(std::string_view text, NamedParts& found) {
  const bool is_json = trim(text).starts_with('{');
  const std::vector<std::string_view> parts = split(text, is_json ? '"' : '&');
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const bool is_field =
        is_json ? i + 2 < parts.size() && trim(parts[i + 1]) == ":" : parts[i].contains('=');
    if (!is_field) continue;
    const std::string_view name = is_json ? parts[i] : parts[i].substr(0, parts[i].find('='));
    const std::string_view value = is_json ? parts[i + 2] : parts[i].substr(name.size() + 1);
    if (is_credential_name(name, value, false)) found.emplace_back(name, value);
  }
}

// Of text in no one format, such as `<password>...` or a line that was commented out.
void add_named_values(std::string_view text, NamedParts& found) {
  for (std::size_t at = 0; (at = text.find_first_of(":=>", at)) != std::string_view::npos;) {
    const std::string_view name = name_at_end(text.substr(0, ++at));
    std::string_view value = text.substr(std::min(text.find_first_not_of(" \"'", at), text.size()));
    if (value.starts_with("Bearer ") || value.starts_with("Basic ")) value.remove_prefix(value.find(' ') + 1);
    value = value.substr(0, value.find_first_of(" \t\r\n\"'<&,}"));
    if (value.empty() || name.starts_with('/') || !is_credential_name(name, value, false)) continue;
    found.emplace_back(name, value);
    at = value.end() - text.begin();
  }
}

// Of a request's body, or of a URL; in order.
NamedParts credentials_within(const Keys& keys, std::string_view text) {
  NamedParts found;
  if (!keys.empty() && keys.back() == "body") {
    (trim(text).starts_with('<') ? add_named_values : add_credential_fields)(text, found);
    return found;
  }
  if (!text.contains("://")) return found;
  // A database's password may have any character, unescaped.
  if (const auto [start, length] = database::find_written_password(text);
      length > 0 && std::ranges::contains(keys, "database")) {
    found.emplace_back("password", text.substr(start, length));
    if (const std::size_t query = text.find('?', start + length); query != std::string_view::npos)
      add_credential_fields(text.substr(query + 1), found);
    return found;
  }
  text.remove_prefix(text.find("://") + 3);
  if (!keys.empty() && keys.back() == "sql") text = text.substr(0, text.find_first_of("'\" \n"));
  const std::string_view authority = text.substr(0, text.find_first_of("/? "));
  const std::string_view user = authority.substr(0, authority.contains('@') ? authority.rfind('@') : 0);
  if (user.contains(':') && !user.starts_with("${file:")) {
    found.emplace_back("password", user.substr(user.find(':') + 1));
  }
  if (text.contains('?')) add_credential_fields(text.substr(text.find('?') + 1), found);
  return found;
}

bool is_spelled_out(std::string_view value) {
  return !value.empty() && !value.contains("${") && !value.contains("{{");
}

// The default of ${NAME:-default} is spelled out like any other value.
std::string without_defaults(std::string text) {
  for (std::size_t start = 0; (start = text.find("${", start)) != std::string::npos; ++start) {
    const std::size_t mark = text.find(":-", start);
    const std::size_t end = text.find('}', start);
    if (mark < end && !text.substr(start).starts_with("${file:")) text.erase(mark, end - mark);
  }
  return text;
}

// Of a scalar that starts here, after any anchor and tag; empty for one that spans lines with no quotes.
std::string_view scalar_at(std::string_view text, const std::string& value) {
  while (text.starts_with('&') || text.starts_with('!')) {
    text.remove_prefix(
        std::min(text.find_first_not_of(" \t\r\n", text.find_first_of(" \t\r\n")), text.size()));
  }
  if (!text.starts_with('"') && !text.starts_with('\'')) {
    return text.substr(0, text.starts_with(value) ? value.size() : 0);
  }
  for (std::size_t i = 1; i < text.size(); ++i) {
    const bool escapes = text[0] == '"' ? text[i] == '\\' : text.substr(i).starts_with("''");
    if (escapes) {
      ++i;
    } else if (text[i] == text[0]) {
      return text.substr(0, i + 1);
    }
  }
  return {};
}

}  // namespace

// Edits the text in place, so that its comments and its layout stay.
class Scrubber {
 public:
  Scrubber(Credentials& credentials, const std::string& file, std::string text)
      : credentials_(credentials),
        stem_(std::filesystem::path(file).stem()),
        sent_(credentials.sent_of_items(file)),
        result_{std::move(text)} {
    // yaml-cpp counts positions from after a byte order mark.
    if (result_.text.starts_with("\xef\xbb\xbf")) result_.text.erase(0, 3);
  }

  Credentials::Scrubbed run() && {
    for (const YAML::Node& document : YAML::LoadAll(result_.text)) visit(document, document, {});
    std::string& text = result_.text;
    for (const auto& [position, edit] : std::views::reverse(edits_)) {
      const std::string_view old = scalar_at(std::string_view(text).substr(position), edit.first);
      if (old.empty()) {
        blank_out(position, edit.first, edit.second);
      } else {
        text.replace(old.data() - text.data(), old.size(), json_string(edit.second));
      }
    }
    clear_comments();
    return std::move(result_);
  }

 private:
  void visit(const YAML::Node& node, const YAML::Node& parent, const Keys& keys) {
    if (describes_data(keys)) return;
    if (node.IsScalar()) visit_scalar(node, parent, keys);
    for (const auto& item : node) {
      if (node.IsSequence()) {
        visit(item, node, keys);
        continue;
      }
      Keys deeper = keys;
      if (item.first.Scalar() != "<<") deeper.push_back(item.first.Scalar());
      if (deeper.size() == 2 && deeper[0] == "streams") deeper.clear();  // a stream has the keys of a file
      visit(item.second, node, deeper);
    }
  }

  void visit_scalar(const YAML::Node& node, const YAML::Node& parent, const Keys& keys) {
    const std::string& value = node.Scalar();
    if (edits_.contains(node.Mark().pos)) return;  // an alias
    std::string scrubbed = value;
    if (const auto is_sent = is_sent_of_item(keys, value);
        is_sent.value_or(is_credential(keys, parent, value))) {
      scrubbed = replacement(keys.back(), value);
    } else {
      for (const auto& [name, part] : std::views::reverse(credentials_within(keys, value))) {
        scrubbed.replace(part.data() - value.data(), part.size(), replacement(name, part));
      }
    }
    if (scrubbed != value) edits_[node.Mark().pos] = {value, scrubbed};
  }

  // A for_each item is data, but for what a request sends as a credential. Unknown for any other value.
  std::optional<bool> is_sent_of_item(const Keys& keys, std::string_view value) const {
    constexpr std::string_view kItems = "source.http.for_each.values";
    const std::string path = join(keys, ".");
    if (!sent_ || !path.starts_with(kItems)) return std::nullopt;
    return std::ranges::any_of(*sent_, [&](const auto& sent) {
      const std::string within_item = sent.first.substr(std::min(sent.first.find('.'), sent.first.size()));
      return overlaps(path, std::string(kItems) + within_item) &&
             (sent.second > CredentialSign::kMaybe || value.size() >= kMinKeyLength);
    });
  }

  std::string replacement(const std::string& name, std::string_view value) {
    credentials_.learn_references(value, true);
    if (value.contains("${")) return without_defaults(std::string(value));
    if (!is_spelled_out(value)) return std::string(value);
    // What is only looked up under such a name is in the project's data files too.
    if (!ascii_lower(name).ends_with("key") || credential_sign(name, false) > CredentialSign::kMaybe ||
        value.size() >= kMinKeyLength) {
      credentials_.learn(std::string(value));
      credentials_.learn(std::string(split(trim(value), ' ').back()));  // as after "Bearer"
    }
    std::string base = stem_ + "_" + name;
    std::ranges::transform(base, base.begin(), [](unsigned char c) {
      return static_cast<char>(std::isalnum(c) ? std::toupper(c) : '_');
    });
    std::string variable = base;
    for (int n = 2; !result_.variables.insert(variable).second; ++n) variable = fmt::format("{}_{}", base, n);
    return fmt::format("${{{}}}", variable);
  }

  // For a value of several lines: its first word gives way to the new value, and the others to nothing.
  void blank_out(std::size_t position, const std::string& old_value, std::string new_value) {
    const std::string words = replace_all(old_value, "\n", " ");
    for (const std::string_view word : split(words, ' ')) {
      const std::size_t found = word.empty() ? std::string::npos : result_.text.find(word, position);
      if (found == std::string::npos) continue;
      position = found + new_value.size();
      result_.text.replace(found, word.size(), std::exchange(new_value, ""));
    }
  }

  void clear_comments() {
    std::vector<std::string> lines;
    for (const std::string_view line : split(result_.text, '\n')) {
      const std::size_t start = std::min(line.starts_with('#') ? 0 : line.find(" #"), line.size());
      std::string comment(line.substr(start));
      for (const std::string& value : credentials_.values_) comment = replace_all(comment, value, "REDACTED");
      NamedParts named;
      const std::string before = comment;
      add_named_values(before, named);
      for (const std::string_view value : named | std::views::values | std::views::reverse) {
        if (is_spelled_out(value) && looks_random(value))
          comment.replace(value.data() - before.data(), value.size(), "REDACTED");
      }
      lines.push_back(std::string(line.substr(0, start)) + comment);
    }
    result_.text = join(lines, "\n");
  }

  Credentials& credentials_;
  const std::string stem_;
  const Credentials::SentOfItems sent_;
  Credentials::Scrubbed result_;
  std::map<std::size_t, std::pair<std::string, std::string>> edits_;  // by position: a value, and its new one
};

Result<Credentials::Scrubbed> Credentials::scrub(const std::string& file) {
  const std::string path = folder_ + "/" + file;
  std::string text = TRY(make_local_store()->get(file_uri(path)));
  learn_references(text, false);
  TRY(YamlNode::load(path, file, folder_));  // which bounds what aliases can stand for
  try {
    return Scrubber(*this, file, std::move(text)).run();
  } catch (const YAML::Exception&) {
    return fail(ErrorKind::kUsage, "{} was edited while it was read", file);
  }
}

Credentials::SentOfItems Credentials::sent_of_items(const std::string& file) const {
  const std::filesystem::path path(file);
  if (path.parent_path() != "pipelines") return std::nullopt;
  SentOfItems sent = SentOfItems::value_type();
  for (const std::string& name : project_.pipelines_of(path.stem())) {
    const auto pipeline = project_.pipeline(name);
    if (!pipeline || !pipeline->is_remote()) return std::nullopt;
    sent->insert_range(pipeline->source->item_credentials);
  }
  return sent;
}

// A password such as `postgres` is also a word, and would keep innocent files out.
void Credentials::learn(const std::string& value) {
  if (looks_random(value)) values_.insert(value);
}

void Credentials::learn_references(std::string_view text, bool are_credentials) {
  for (std::size_t start = 0; (start = text.find("${", start)) != std::string_view::npos; start += 2) {
    const std::string_view name = text.substr(start + 2, text.find_first_of("}\n", start) - start - 2);
    if (name.starts_with("file:")) files_.insert(real_path(std::filesystem::path(folder_) / name.substr(5)));
    if (!are_credentials && secrecy_by_name(name) != Secrecy::kCredential) continue;
    // One that is not set cannot be looked for.
    const SecretText reference{fmt::format("${{{}}}", name), folder_};
    if (const auto values = reference.secrets(); values && !values->empty()) learn(values->begin()->second);
  }
}

bool Credentials::is_named(const std::string& file) const {
  return files_.contains(real_path(folder_ + "/" + file));
}

bool Credentials::appear_in(std::string_view text) const {
  return std::ranges::any_of(values_, [&](const std::string& value) { return text.contains(value); });
}

}  // namespace tarn::backup
