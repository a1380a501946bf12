#include "decode/plan.h"

#include <algorithm>

namespace tarn::decode {
namespace {

using iceberg::TypeKind;

bool has_members(const Reader& reader) { return !reader.column || reader.type->kind == TypeKind::kStruct; }

}  // namespace

Plan::Plan(const Layout& layout, Extra extra) : extra_(extra), readers_(2), top_(layout.fields.size()) {
  record().extra = extra;
  item().extra = Extra::kIgnore;
  for (const iceberg::Field& field : layout.fields) columns_.emplace_back(field.type);

  // Short paths first, so that a longer one finds the struct that it passes through.
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < layout.bindings.size(); ++i) {
    if (layout.bindings[i].from) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return layout.bindings[i].from->size(); });
  for (const std::size_t i : order) {
    const Binding& binding = layout.bindings[i];
    Reader& reader = make_reader(layout.fields[i], binding, columns_[i], "");
    attach(binding.from_item ? item() : record(), *binding.from, reader);
    top_[i] = &reader;
  }
}

Reader& Plan::make_reader(const iceberg::Field& field, const Binding& binding, Column& column,
                          const std::string& prefix) {
  Reader& reader = readers_.emplace_back(Shortcut(field.type, binding), scalar_store(field.type, binding),
                                         &column, &field.type, &binding);
  reader.name = prefix + field.name;
  reader.extra = binding.origin == Origin::kDeclared ? extra_ : Extra::kAdd;
  for (std::size_t i = 0; i < binding.children.size(); ++i) {
    if (!binding.children[i].from) continue;
    Reader& child =
        make_reader(field.type.fields[i], binding.children[i], column.child(i), reader.name + ".");
    child.parent = &reader;
    if (field.type.kind == TypeKind::kStruct) {
      attach(reader, *binding.children[i].from, child);
    } else {
      (i + 1 == binding.children.size() ? reader.content : reader.keys) = &child;
    }
  }
  return reader;
}

void Plan::attach(Reader& parent, std::span<const std::string> path, Reader& reader) {
  const std::string& key = path[0];
  const auto add = [&](Reader& next) -> Reader& {
    next.parent = &parent;
    next.key = key;
    const auto [member, is_new] = parent.members.try_emplace(key, ExpectedKey(key), &next);
    if (is_new) return next;
    Reader* last = member->second.reader;
    last->shortcut = {};  // which serves one reader alone
    while (last->also) last = last->also;
    return *(last->also = &next);
  };
  if (path.size() == 1) {
    add(reader);
    return;
  }

  const auto found = parent.members.find(key);
  const bool is_taken = found != parent.members.end();
  Reader* through = is_taken ? found->second.reader : nullptr;
  while (through && !has_members(*through)) through = through->also;
  if (!through) {
    through = &add(readers_.emplace_back());
    // What a step passes over is not lost if a column takes the whole value.
    through->extra = is_taken ? Extra::kIgnore : parent.extra;
  }
  attach(*through, path.subspan(1), reader);
}

}  // namespace tarn::decode
