#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/secret.h"
#include "base/time.h"
#include "config/template.h"
#include "config/yaml_tree.h"

namespace tarn {

// A place in a project file, whose errors are kUsage and name the file, the line and the key. A node may be
// absent, as for a key that the file lacks; reading a value from it then says that it is missing.
//
// No message quotes a value unless a parser for that kind of value does, since any value might be a secret.
class YamlNode {
 public:
  struct File {
    std::string name;  // for messages
    std::string project_folder;
    std::string part;  // for messages too, where the tree is not the file's as it stands
  };

  static YamlNode root(File file, std::shared_ptr<const YamlTree> tree);
  // `name` is how messages call the file.
  static Result<YamlNode> load(const std::string& path, const std::string& name,
                               const std::string& project_folder);

  static YamlNode empty() { return root({}, std::make_shared<YamlTree>()); }

  const File& file() const { return *file_; }
  const std::shared_ptr<const YamlTree>& tree() const { return tree_; }

  // A key with no value counts as absent.
  explicit operator bool() const { return tree_->kind != YamlTree::Kind::kNull; }
  bool is_map() const { return tree_->kind == YamlTree::Kind::kMap; }
  bool is_list() const { return tree_->kind == YamlTree::Kind::kList; }
  bool is_scalar() const { return tree_->kind == YamlTree::Kind::kScalar; }
  const std::string& key() const { return key_; }

  YamlNode operator[](const std::string& key) const;
  // Fails unless this is absent, or a mapping with only these keys.
  Status allow(const std::vector<std::string>& keys) const;
  // A mapping's values, in order.
  Result<std::vector<YamlNode>> entries() const;
  // A list's items. Anything else that is present is a list of one.
  std::vector<YamlNode> items() const;

  Result<std::string> text() const;
  Result<std::vector<std::string>> texts() const;
  Result<std::int64_t> integer(std::int64_t least,
                               std::int64_t greatest = std::numeric_limits<std::int32_t>::max()) const;
  Result<bool> boolean() const;
  Result<Duration> duration(Duration least = {}) const;
  Result<std::int64_t> size_in_bytes(std::int64_t greatest) const;
  // Dotted, or a list of keys.
  Result<decode::Path> path() const;
  Result<SecretText> secret(Secrecy secrecy = Secrecy::kSetting) const;
  Result<Template> text_template(Secrecy secrecy = Secrecy::kSetting) const;
  // A scalar with the type that YAML gives it. Numbers keep their digits, and 007 stays text.
  Result<decode::FieldValue> scalar() const;
  Result<std::string> json() const;
  // For a key whose value is taken as it stands: fails if that looks like a secret or a template.
  Status require_literal() const;

  // The value's index in `names`.
  template <typename Enum>
  Result<Enum> choice(const std::vector<std::string>& names) const {
    return static_cast<Enum>(TRY(index_in(names)));
  }

  template <typename... Args>
  std::unexpected<Error> error(fmt::format_string<Args...> format, Args&&... args) const {
    return located(fmt::format(format, std::forward<Args>(args)...));
  }

  // Puts an error from a parser at this place.
  template <typename T>
  Result<T> here(Result<T> result) const {
    if (!result) return located(result.error().message);
    return result;
  }

 private:
  YamlNode(std::shared_ptr<const File> file, std::shared_ptr<const YamlTree> tree, std::string path,
           std::string key, int line)
      : file_(std::move(file)),
        tree_(std::move(tree)),
        path_(std::move(path)),
        key_(std::move(key)),
        line_(line) {}

  YamlNode child(const YamlTree::Entry& entry) const;
  Result<std::size_t> index_in(const std::vector<std::string>& names) const;
  std::unexpected<Error> located(const std::string& message) const;

  std::shared_ptr<const File> file_;
  std::shared_ptr<const YamlTree> tree_;
  std::string path_;
  std::string key_;
  int line_;
};

// Such as 16MB. Errors are kUsage.
Result<std::int64_t> parse_size(std::string_view text, std::int64_t greatest);

}  // namespace tarn
