#include "stage/child_staging.h"
#include <algorithm>
#include "decode/elements.h"
#include "table/children.h"

namespace tarn {
namespace {

using decode::DeclaredColumn;

Result<std::vector<DeclaredColumn>> parent_key_columns(const TableSettings& root,
                                                       const iceberg::Schema& schema) {
  std::vector<DeclaredColumn> columns;
  for (const std::string& name : root.key) {
    const iceberg::Field* field = iceberg::find_field(schema.fields, name);
    // It is inferred, and there has been no record yet.
    if (!field) continue;
    columns.push_back({.name = "parent_" + name,
                       .from = {fmt::format("{}{}", kParentKeyPrefix, columns.size() + 1)},
                       .type = TRY(iceberg::Type::parse(field->type.text()))});
  }
  return columns;
}

// Before the columns that the user has declared.
Status add_link_columns(TableSettings& child, std::vector<DeclaredColumn> links, std::size_t depth) {
  for (const DeclaredColumn& column : links) child.key.push_back(column.name);
  for (std::size_t levels = depth; levels-- > 0;) {
    const std::string key = decode::index_key(levels);
    links.push_back({.name = levels == 0 ? "_index" : key.substr(1),
                     .from = {key},
                     .type = iceberg::Type{iceberg::TypeKind::kInt}});
  }
  std::vector<DeclaredColumn>& columns = child.declaration.columns;
  for (const DeclaredColumn& link : links) {
    if (std::ranges::contains(columns, link.name, &DeclaredColumn::name))
      return fail(ErrorKind::kUsage, "Tarn fills a column `{}` itself; rename yours, and use `from`",
                  link.name);
  }
  columns.insert_range(columns.begin(), links);
  return {};
}

OpenCrawl elements_of(const OpenCrawl& crawl, const std::vector<decode::Path>& lists) {
  OpenCrawl elements{
      crawl.record, {.slot = crawl.manifest.slot}, {.bytes = crawl.records.bytes, .all_typed = false}};
  for (decode::Input input : crawl.records.inputs) {
    input.open = [open = std::move(input.open), lists]() -> Result<std::unique_ptr<decode::Splitter>> {
      return decode::split_elements(TRY(open()), lists);
    };
    elements.records.inputs.push_back(std::move(input));
  }
  return elements;
}

class ChildStager {
 public:
  ChildStager(const TableContext& context, const StageRequest& request,
              const std::map<TableName, Table>& bases, std::vector<DeclaredColumn> parent_key,
              StagedChildren& staged)
      : context_(context),
        request_(request),
        bases_(bases),
        parent_key_(std::move(parent_key)),
        staged_(staged) {}

  Status stage_children_of(const TableSettings& parent) {
    for (const TableSettings& child : parent.children) {
      lists_.push_back(child.records);
      TRY(within(child.name.text(), stage_one(staged_.emplace_back(child))));
      TRY(stage_children_of(child));
      lists_.pop_back();
    }
    return {};
  }

 private:
  Status stage_one(StagedChild& child) const {
    TRY(add_link_columns(child.table, parent_key_, lists_.size()));
    for (const OpenCrawl& crawl : request_.crawls) child.crawls.push_back(elements_of(crawl, lists_));
    const std::optional<Table> base = child.base_in(bases_);
    child.staged = TRY(stage(context_, {child.table, child.crawls, base, request_.from_scratch}));
    return {};
  }

  const TableContext& context_;
  const StageRequest& request_;
  const std::map<TableName, Table>& bases_;
  const std::vector<DeclaredColumn> parent_key_;
  StagedChildren& staged_;
  std::vector<decode::Path> lists_;  // from the record down to the child that is being staged
};

}  // namespace

Status stage_children(const TableContext& context, const StageRequest& request, const Staged& parent,
                      const std::map<TableName, Table>& bases, StagedChildren& children) {
  if (request.table.children.empty()) return {};
  return ChildStager(context, request, bases,
                     TRY(parent_key_columns(request.table, parent.edit.metadata().schema())), children)
      .stage_children_of(request.table);
}

}  // namespace tarn
