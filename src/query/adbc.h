#pragma once

// ADBC's C interface, with errors as values and handles that release themselves.

#include <arrow-adbc/adbc.h>

#include <memory>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace tarn::query {

// An error is kTransient if its SQLSTATE tells of a lost connection.
template <typename Function, typename... Args>
Status call(Function function, Args... args) {
  AdbcError error{};
  const AdbcStatusCode code = function(args..., &error);
  const std::string message =
      error.message ? error.message : fmt::format("the driver failed with status {}", code);
  const bool is_lost = error.sqlstate[0] == '0' && error.sqlstate[1] == '8';
  if (error.release) error.release(&error);
  if (code != ADBC_STATUS_OK)
    return fail(is_lost ? ErrorKind::kTransient : ErrorKind::kFailed, "{}", trim(message));
  return {};
}

// Keeps alive the handle that it was made from.
template <typename Raw, auto kRelease>
struct Handle {
  explicit Handle(std::shared_ptr<void> owner = nullptr) : parent(std::move(owner)) {}
  Handle(const Handle&) = delete;
  ~Handle() { kRelease(&raw, nullptr); }

  std::shared_ptr<void> parent;
  Raw raw{};
};

using ConnectionHandle = Handle<AdbcConnection, AdbcConnectionRelease>;
using StatementHandle = Handle<AdbcStatement, AdbcStatementRelease>;

}  // namespace tarn::query
