#include "datafile/parquet_footer.h"

#include <parquet/metadata.h>
#include <parquet/schema.h>

namespace tarn::iceberg {
namespace {

using parquet::schema::GroupNode;
using parquet::schema::Node;

// Its parts have no field ids, and not every writer marks it.
bool is_variant(const Node& node) {
  const auto& group = static_cast<const GroupNode&>(node);
  const int metadata = group.FieldIndex("metadata");
  return metadata >= 0 && group.field(metadata)->field_id() < 0;
}

Result<std::vector<Field>> read_fields(const Node& parent, std::string& signature) {
  const auto& group = static_cast<const GroupNode&>(parent);
  std::vector<Field> fields;
  for (int i = 0; i < group.field_count(); ++i) {
    const Node& node = *group.field(i);
    if (node.field_id() < 0) {
      return fail("its column `{}` has no field id, and Tarn does not read by name mapping", node.name());
    }
    Field& field = fields.emplace_back(node.field_id(), node.name());
    signature += fmt::format("({} {}:{} {} ", field.id, field.name.size(), field.name,
                             node.logical_type()->ToString());
    if (node.is_primitive()) {
      signature += std::to_string(static_cast<const parquet::schema::PrimitiveNode&>(node).physical_type());
    } else if (node.logical_type()->is_list() || node.logical_type()->is_map()) {
      const auto& wrapper = static_cast<const GroupNode&>(node);
      if (wrapper.field_count() != 1 || !wrapper.field(0)->is_group()) {
        return fail("its column `{}` is a two-level list", node.name());
      }
      field.type = {.kind = node.logical_type()->is_list() ? TypeKind::kList : TypeKind::kMap,
                    .fields = TRY(read_fields(*wrapper.field(0), signature))};
    } else if (is_variant(node)) {
      field.type = {.kind = TypeKind::kUnreadable, .name = "variant"};
    } else {
      field.type = Type::struct_of(TRY(read_fields(node, signature)));
    }
    signature += ')';
  }
  return fields;
}

}  // namespace

Result<StoredColumns> stored_columns(const ParquetFile& file) {
  StoredColumns columns;
  columns.fields =
      TRY(within(file.uri(), read_fields(*file.footer().schema()->group_node(), columns.signature)));
  return columns;
}

}  // namespace tarn::iceberg
