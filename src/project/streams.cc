#include "project/streams.h"

#include <fnmatch.h>
#include <algorithm>
#include <ranges>
#include "base/text.h"
#include "project/source_kinds.h"

namespace tarn {
namespace {

using Tree = std::shared_ptr<const YamlTree>;
using Kind = YamlTree::Kind;

bool is_pattern(const std::string& name) { return name.contains('*'); }

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

bool is_left_out(const YamlNode& stream) { return stream.is_scalar() && stream.boolean() == false; }

struct Listed {
  std::string name;
  YamlNode node;
  bool has_keys = false;
};

Result<std::vector<Listed>> listed_streams(const YamlNode& file) {
  const YamlNode streams = file["streams"];
  std::vector<Listed> all;
  for (const YamlNode& node : streams.is_map() ? TRY(streams.entries()) : streams.items()) {
    if (!streams.is_map() && !node.is_scalar())
      return node.error("a list has only names; to give a stream keys, write `NAME:` with no dash");
    if (streams.is_map() && node && !node.is_map() && !is_left_out(node))
      return node.error("expected the stream's own keys, nothing, or false to leave it out");
    all.push_back({streams.is_map() ? node.key() : TRY(node.text()), node, node.is_map()});
  }
  return all;
}

std::string scalar_at(const YamlTree& tree, std::string_view key) {
  return tree.find(key) ? tree.find(key)->value->text : "";
}

// Whether two mappings are of different kinds, and so have no keys in common.
bool are_alternatives(const std::string& path, const YamlTree& under, const YamlTree& over) {
  const auto names_other = [&](const std::vector<std::string>& keys) {
    return std::ranges::any_of(keys,
                               [&](const std::string& key) { return over.find(key) && !under.find(key); }) &&
           std::ranges::any_of(keys,
                               [&](const std::string& key) { return under.find(key) && !over.find(key); });
  };
  if (path == ".source")
    return names_other({std::from_range, std::views::transform(source_kinds(), &SourceKind::name)});
  if (path == ".source.http.for_each") return names_other({"values", "pipeline", "stream"});
  return (path == ".source.http.paginate" || path == ".source.http.auth") && over.find("type") &&
         scalar_at(over, "type") != scalar_at(under, "type");
}

// The long form of a key that also has a short one.
Tree spelled_out(const std::string& path, const YamlTree::Entry& entry) {
  if ((path != ".table" && path != ".source.command") || entry.value->kind == Kind::kMap ||
      entry.value->kind == Kind::kNull)
    return entry.value;
  return std::make_shared<YamlTree>(YamlTree{
      .kind = Kind::kMap, .entries = {{path == ".table" ? "name" : "run", entry.line, entry.value}}});
}

Tree merged(const std::string& path, const Tree& under, const Tree& over) {
  if (under->kind != Kind::kMap || over->kind != Kind::kMap || are_alternatives(path, *under, *over))
    return over;
  YamlTree tree = *under;
  for (const YamlTree::Entry& entry : over->entries) {
    const auto same = std::ranges::find(tree.entries, entry.key, &YamlTree::Entry::key);
    const std::string inner = path + "." + entry.key;
    if (same == tree.entries.end()) {
      tree.entries.push_back(entry);
    } else if (entry.value->kind == Kind::kNull) {
      tree.entries.erase(same);
    } else {
      *same = {entry.key, entry.line, merged(inner, spelled_out(inner, *same), spelled_out(inner, entry))};
    }
  }
  return std::make_shared<YamlTree>(std::move(tree));
}

Tree filled_in(const std::string& path, const Tree& tree, const std::string& name) {
  if (tree->entries.empty() && !tree->text.contains("{{")) return tree;
  YamlTree copy = *tree;
  const std::string value = path == ".table" || path == ".table.name" ? ascii_lower(name) : name;
  for (std::size_t open = 0; (open = copy.text.find("{{", open)) != std::string::npos; ++open) {
    const std::size_t close = copy.text.find("}}", open);
    if (close != std::string::npos && trim(copy.text.substr(open + 2, close - open - 2)) == "stream")
      copy.text.replace(open, close + 2 - open, value);
  }
  for (YamlTree::Entry& entry : copy.entries)
    entry.value = filled_in(path + "." + entry.key, entry.value, name);
  return std::make_shared<YamlTree>(std::move(copy));
}

Tree without(const Tree& tree, std::initializer_list<std::string_view> keys) {
  YamlTree copy = *tree;
  std::erase_if(copy.entries,
                [&](const YamlTree::Entry& entry) { return std::ranges::contains(keys, entry.key); });
  return std::make_shared<YamlTree>(std::move(copy));
}

}  // namespace

bool is_stream_name(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; });
}

bool has_discovered_streams(const YamlNode& file) {
  return std::ranges::any_of(source_kinds(), [&](const SourceKind* kind) {
    return kind->has_own_streams && kind->has_own_streams(file["source"]);
  });
}

bool has_leader(const YamlNode& file) {
  return std::ranges::any_of(source_kinds(), [&](const SourceKind* kind) {
    return kind->has_leaders && kind->has_own_streams(file["source"]);
  });
}

bool has_streams(const YamlNode& file) {
  return file.tree()->find("streams") || has_discovered_streams(file);
}

Result<std::vector<std::string>> stream_names(const YamlNode& file,
                                              const std::vector<std::string>& discovered) {
  const bool discovers = has_discovered_streams(file);
  const std::vector<Listed> listed = TRY(listed_streams(file));
  if (listed.empty() && !discovers)
    return file["streams"].error("list at least one stream, or remove this key");
  const auto is_chosen = [&](const Listed& one) {
    return !file["streams"].is_map() || !is_left_out(one.node);
  };

  // A database chooses its tables by keys of its own, so a mapping only adjusts them.
  const bool selects =
      std::ranges::any_of(listed, is_chosen) && !(has_leader(file) && file["streams"].is_map());
  std::vector<std::string> names = selects ? std::vector<std::string>() : discovered;
  for (const Listed& one : listed) {
    if (!is_stream_name(discovers ? replace_all(one.name, "*", "_") : one.name)) {
      return one.node.error("a stream's name is letters, digits, _ and -{}",
                            discovers ? ", in lower case with _ between the words of the source's own"
                                      : "; for an endpoint such as a/b, give the stream a `url` of its own");
    }
    if (!is_chosen(one)) continue;
    for (const std::string& name : is_pattern(one.name) ? discovered : std::vector{one.name}) {
      if (matches(one.name, name) && !std::ranges::contains(names, name)) names.push_back(name);
    }
  }
  for (const Listed& one : listed) {
    if (!is_chosen(one))
      std::erase_if(names, [&](const std::string& name) { return matches(one.name, name); });
  }
  return names;
}

Result<YamlNode> stream_keys(const YamlNode& file, const std::string& name) {
  Tree tree = without(file.tree(), {"streams"});
  const std::vector<Listed> listed = TRY(listed_streams(file));
  // Its own keys have the last word over those of a pattern.
  for (const bool of_pattern : {true, false}) {
    for (const Listed& one : listed) {
      if (!one.has_keys || is_pattern(one.name) != of_pattern || !matches(one.name, name)) continue;
      if (one.node["streams"]) return one.node["streams"].error("a stream has no streams of its own");
      tree = merged("", tree, one.node.tree());
    }
  }
  YamlNode::File origin = file.file();
  origin.part = "stream " + name;
  return YamlNode::root(std::move(origin), filled_in("", tree, name));
}

YamlNode discovery_keys(const YamlNode& file) {
  return YamlNode::root(file.file(),
                        without(file.tree(), {"streams", "table", "checks", "engine", "catchup"}));
}

}  // namespace tarn
