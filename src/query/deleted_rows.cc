#include "query/deleted_rows.h"

#include <arrow-adbc/adbc.h>

#include <algorithm>
#include <charconv>
#include <mutex>
#include <span>

#include "query/duckdb_api.h"

namespace tarn::query {
namespace {

constexpr auto kFunctionName = "tarn_is_live";

class DeletedRowsRegistry {
 public:
  static DeletedRowsRegistry& instance() {
    static DeletedRowsRegistry one;
    return one;
  }

  std::int64_t add(DeletedRows rows) {
    const auto shared = std::make_shared<const DeletedRows>(std::move(rows));
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_, [](const auto& entry) { return entry.second.rows.expired(); });
    entries_[++last_id_] = {shared, shared};
    return last_id_;
  }

  // Null if they are gone. The caller becomes an owner in the registry's place.
  std::shared_ptr<const DeletedRows> claim(std::int64_t id) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(id);
    if (found == entries_.end()) return nullptr;
    auto rows = found->second.rows.lock();
    found->second.unclaimed.reset();
    return rows;
  }

 private:
  struct Entry {
    std::weak_ptr<const DeletedRows> rows;
    std::shared_ptr<const DeletedRows> unclaimed;
  };

  std::mutex mutex_;
  std::map<std::int64_t, Entry> entries_;
  std::int64_t last_id_ = 0;
};

// Its arguments are the bitmaps' id, a file's name and a row's place. Whatever it does not know is an error,
// so that no deleted row can come back.
void is_live(DuckDbApi::FunctionInfo* info, DuckDbApi::Chunk* input, DuckDbApi::Vector* output) {
  const DuckDbApi& api = **DuckDbApi::get();
  const std::size_t size = api.chunk_size(input);
  if (size == 0) return;
  for (const int column : {0, 1, 2}) {
    if (api.has_null(api.chunk_vector(input, column), size))
      return api.set_error(info, "an argument is null");
  }
  const auto column = [&](int index) { return api.vector_data(api.chunk_vector(input, index)); };
  const auto rows = DeletedRowsRegistry::instance().claim(*static_cast<const std::int64_t*>(column(0)));
  const std::span files(static_cast<const DuckDbApi::String*>(column(1)), size);
  const std::span positions(static_cast<const std::int64_t*>(column(2)), size);
  for (std::size_t first = 0, end = 0; first < size; first = end) {
    const DuckDbApi::String file = files[first];
    while (end < size && files[end] == file) ++end;
    if (!rows || !rows->contains(file.text()))
      return api.set_error(info, "a file's deleted rows are not known");
    rows->find(file.text())
        ->second.mark_absent(positions.subspan(first, end - first),
                             static_cast<bool*>(api.vector_data(output)) + first);
  }
}

}  // namespace

std::string is_not_among(DeletedRows rows) {
  return fmt::format("{}({}, filename, file_row_number)", kFunctionName,
                     DeletedRowsRegistry::instance().add(std::move(rows)));
}

std::vector<std::shared_ptr<const DeletedRows>> claim_deleted_rows(std::string_view sql) {
  static const std::string call = fmt::format("{}(", kFunctionName);
  std::vector<std::shared_ptr<const DeletedRows>> claimed;
  for (std::size_t start = 0; (start = sql.find(call)) != std::string_view::npos;) {
    sql.remove_prefix(start + call.size());
    std::int64_t id = 0;
    std::from_chars(sql.begin(), sql.end(), id);
    if (auto rows = DeletedRowsRegistry::instance().claim(id)) claimed.push_back(std::move(rows));
  }
  return claimed;
}

Status define_deleted_rows_function(const AdbcConnection& connection) {
  using Type = DuckDbApi::TypeId;
  return TRY(DuckDbApi::get())
      ->define(connection, kFunctionName, {Type::kBigint, Type::kVarchar, Type::kBigint}, Type::kBoolean,
               is_live);
}

}  // namespace tarn::query
