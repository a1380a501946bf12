#include "config/yaml_tree.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>
#include <algorithm>
#include <set>
#include <sstream>
#include <utility>
#include "base/text.h"
#include "storage/local_store.h"

namespace tarn {
namespace {

constexpr std::int64_t kMaxFileBytes = 16'000'000;
// Aliases can make a small file stand for a huge tree.
constexpr std::size_t kMaxNodes = 1'000'000;
constexpr int kMaxDepth = 64;

// The likely cause of a syntax error, from the line's text, which is itself never shown.
std::string_view syntax_hint(std::string_view line) {
  if (line.substr(0, line.find_first_not_of(" \t")).contains('\t')) return "indent with spaces, not tabs";
  if (line.contains(": *") || line.contains(": @")) return "put the schedule or pattern in quotes";
  if (line.contains("${") || line.contains("{{")) return "put a value that has ${...} or {{...}} in quotes";
  return "check the indentation, and put values that have : # { } [ ] or , in quotes";
}

// What editors and pasting put in place of plain text. YAML would take most of it for part of a key or a
// value.
Status check_typography(const std::string& name, const std::vector<std::string_view>& lines) {
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = trim(lines[i]);
    if (line.contains('\r')) {
      return fail(ErrorKind::kUsage,
                  "{}:{}: a line ends in CR alone; save the file with LF or CRLF line ends", name, i + 1);
    }
    if (lines[i].starts_with("```")) {
      return fail(ErrorKind::kUsage, "{}:{}: this line is a Markdown fence; delete it", name, i + 1);
    }
    if (line.starts_with('#')) continue;
    if (line.starts_with("\u00a0") || line.contains(":\u00a0")) {
      return fail(ErrorKind::kUsage, "{}:{}: this line has a no-break space; replace it by a plain one", name,
                  i + 1);
    }
    if (line.contains(": \u201c") || line.contains(": \u2018") || line.starts_with("- \u201c") ||
        line.starts_with("\u201c")) {
      return fail(ErrorKind::kUsage, "{}:{}: this line has curly quotes; replace them by straight ones", name,
                  i + 1);
    }
  }
  return {};
}

// Where a comma stands in place of a document, yaml-cpp 0.8 finds empty documents for ever. This throws
// instead.
class ProgressCheck final : public YAML::EventHandler {
 public:
  static void run(const std::string& text) {
    std::istringstream stream(text);
    ProgressCheck check;
    for (YAML::Parser parser(stream); parser.HandleNextDocument(check);) {
    }
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(position_, mark.pos) == mark.pos) throw YAML::ParserException(mark, "a stray comma");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnScalar(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& /*value*/) override {}
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                       YAML::EmitterStyle::value /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {}
  void OnMapEnd() override {}

 private:
  int position_ = -1;
};

class TreeBuilder {
 public:
  explicit TreeBuilder(const std::string& name) : name_(name) {}

  Result<std::shared_ptr<const YamlTree>> build(const YAML::Node& node, const std::string& path, int line,
                                                int depth) {
    if (++nodes_ > kMaxNodes || depth > kMaxDepth) {
      return fail(ErrorKind::kUsage, "{}:{}: the file is over the limit of {} values or {} levels", name_,
                  line, with_commas(kMaxNodes), kMaxDepth);
    }
    YamlTree tree;
    if (node.IsScalar()) tree = {YamlTree::Kind::kScalar, node.Scalar(), node.Tag() == "?"};
    if (node.IsMap()) tree = TRY(build_map(node, path, line, depth));
    if (node.IsSequence()) {
      tree.kind = YamlTree::Kind::kList;
      for (const auto& item : node) {
        const int own_line = item.IsNull() ? line : item.Mark().line + 1;
        auto value = TRY(build(item, path, own_line, depth + 1));
        tree.entries.emplace_back("", own_line, std::move(value));
      }
    }
    return std::make_shared<const YamlTree>(std::move(tree));
  }

 private:
  Result<YamlTree> build_map(const YAML::Node& node, const std::string& path, int line, int depth) {
    YamlTree tree{YamlTree::Kind::kMap};
    std::set<std::string> keys;
    std::vector<YamlTree::Entry> merged;
    for (const auto& pair : node) {
      if (pair.first.IsMap() || pair.first.IsSequence())
        return refuse(path, line, "put a value that starts with {{ in quotes");
      YamlTree::Entry entry{pair.first.Scalar(), pair.first.Mark().line + 1};
      const std::string inner = path.empty() ? entry.key : path + "." + entry.key;
      if (!keys.insert(entry.key).second)
        return refuse(inner, entry.line, "this key appears twice; keep one");
      entry.value = TRY(build(pair.second, inner, entry.line, depth + 1));
      if (entry.key != "<<") {
        tree.entries.push_back(std::move(entry));
      } else {
        merged = entry.value->kind == YamlTree::Kind::kList ? entry.value->entries : std::vector{entry};
      }
    }
    for (const YamlTree::Entry& other : merged) {
      if (other.value->kind != YamlTree::Kind::kMap) continue;
      for (const YamlTree::Entry& entry : other.value->entries) {
        if (keys.insert(entry.key).second) tree.entries.push_back(entry);
      }
    }
    return tree;
  }

  std::unexpected<Error> refuse(const std::string& path, int line, std::string_view reason) const {
    return fail(ErrorKind::kUsage, "{}:{}: {}{}{}", name_, line, excerpt(path), path.empty() ? "" : ": ",
                reason);
  }

  const std::string& name_;
  std::size_t nodes_ = 0;
};

}  // namespace

const YamlTree::Entry* YamlTree::find(std::string_view key) const {
  const auto found = std::ranges::find(entries, key, &Entry::key);
  return kind != Kind::kMap || found == entries.end() ? nullptr : &*found;
}

Result<std::string> read_yaml_file(const std::string& path, const std::string& name) {
  const auto store = make_local_store();
  if (TRY(store->open(file_uri(path)))->size() > kMaxFileBytes) {
    return fail(ErrorKind::kUsage, "{} is over the limit of {}; put large data in a `files` source", name,
                format_bytes(kMaxFileBytes));
  }
  return store->get(file_uri(path));
}

Result<std::shared_ptr<const YamlTree>> parse_yaml(const std::string& text, const std::string& name) {
  const auto lines = split(text, '\n');
  if (const auto bad =
          std::ranges::find_if(lines, [](auto line) { return !is_utf8(line) || line.contains('\0'); });
      bad != lines.end()) {
    return fail(ErrorKind::kUsage, "{}:{}: this is not UTF-8 text; save the file as UTF-8", name,
                bad - lines.begin() + 1);
  }
  TRY(check_typography(name, lines));

  std::vector<YAML::Node> documents;
  try {
    ProgressCheck::run(text);
    documents = YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    const std::size_t line = std::min<std::size_t>(std::max(error.mark.line, 0), lines.size() - 1);
    return fail(ErrorKind::kUsage, "{}:{}: not valid YAML ({}); {}", name, line + 1,
                error.msg.substr(0, error.msg.find(':')), syntax_hint(lines[line]));
  }
  const auto is_filled = [](const YAML::Node& document) { return !document.IsNull(); };
  if (std::ranges::count_if(documents, is_filled) > 1) {
    return fail(ErrorKind::kUsage, "{}:{}: a second YAML document starts here; use one file for each", name,
                documents.back().Mark().line + 1);
  }
  const auto document = std::ranges::find_if(documents, is_filled);
  return TreeBuilder(name).build(document == documents.end() ? YAML::Node() : *document, "", 1, 0);
}

}  // namespace tarn
