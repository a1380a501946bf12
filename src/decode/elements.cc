#include "decode/elements.h"
#include <span>
#include "decode/batches.h"
#include "decode/members.h"
#include "decode/names.h"

namespace tarn::decode {
namespace {

// Writes the elements of one chunk.
class ElementWriter {
 public:
  explicit ElementWriter(std::span<const Path> lists) : lists_(lists) {}

  Status write(const Chunk& records, Chunk& elements) {
    has_headers_ = records.notation.has_headers;
    TRY(json_.for_each_record(records, [&](std::int64_t position) {
      position_ = position - records.part.offset;
      descend(lists_[0]);
      return true;
    }));
    Notation notation{.untyped = records.notation.untyped, .is_xml = records.notation.is_xml};
    ArchivePart part = records.part;
    const bool counts_records = records.counts_records || records.lines.empty();
    elements.reset();
    elements.notation = std::move(notation);
    elements.part = std::move(part);
    elements.counts_records = counts_records;
    elements.lines = std::move(lines_);
    elements.text.assign(text_ += ']');
    return {};
  }

 private:
  // Each of these consumes one value.
  void descend(std::span<const std::string> path) {
    if (path.empty()) return read_list();
    const auto follow = [&](bool is_on_path) {
      is_on_path ? descend(path.subspan(1)) : static_cast<void>(json_.skip(1));
    };
    if (json_.peek() == '{') {
      for (bool more = json_.enter('}'); more; more = json_.next('}')) {
        const std::string_view key = json_.key(json_.take_key());
        follow(key == path[0] || (has_headers_ && fold_header(key) == fold_header(path[0])));
      }
    } else if (json_.peek() == '[') {
      std::size_t place = 0;
      for (bool more = json_.enter(']'); more; more = json_.next(']'))
        follow(std::to_string(place++) == path[0]);
    } else {
      json_.skip(1);
    }
  }

  void read_list() {
    indexes_.push_back(0);
    if (json_.peek() == '[') {
      for (bool more = json_.enter(']'); more; more = json_.next(']'), ++indexes_.back()) read_element();
    } else if (json_.peek() == 'n') {
      json_.skip(1);
    } else {
      read_element();
    }
    indexes_.pop_back();
  }

  void read_element() {
    if (indexes_.size() < lists_.size()) return descend(lists_[indexes_.size()]);
    if (!lines_.empty()) text_ += ',';
    lines_.push_back({text_.size(), position_});
    text_ += '{';
    for_each_member(json_,
                    [&](std::string_view key, std::string_view value) { append_member(text_, key, value); });
    for (std::size_t level = 0; level < indexes_.size(); ++level)
      append_member(text_, index_key(level), std::to_string(indexes_[indexes_.size() - 1 - level]));
    text_ += '}';
  }

  const std::span<const Path> lists_;
  JsonWalker json_;
  bool has_headers_ = false;
  std::int64_t position_ = 0;
  std::vector<std::int32_t> indexes_;  // in each list that is being read, the outermost first
  std::string text_ = "[";
  std::vector<Chunk::Line> lines_;
};

class ElementSplitter final : public Splitter {
 public:
  ElementSplitter(std::unique_ptr<Splitter> records, std::vector<Path> lists)
      : records_(std::move(records)), lists_(std::move(lists)) {}

  Result<bool> next(Chunk& chunk) override {
    if (!TRY(records_->next(chunk))) return false;
    Chunk scratch;
    TRY(ElementWriter(lists_).write(as_json(chunk, scratch), chunk));
    return true;
  }

  bool is_concurrent() const override { return records_->is_concurrent(); }

 private:
  const std::unique_ptr<Splitter> records_;
  const std::vector<Path> lists_;
};

}  // namespace

std::string index_key(std::size_t levels) {
  std::string key = "$";
  for (std::size_t level = 0; level < levels; ++level) key += "parent_";
  return key + "index";
}

std::unique_ptr<Splitter> split_elements(std::unique_ptr<Splitter> records, std::vector<Path> lists) {
  return std::make_unique<ElementSplitter>(std::move(records), std::move(lists));
}

}  // namespace tarn::decode
