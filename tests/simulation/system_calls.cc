// Makes the system calls of Tarn and of SQLite the steps of a simulated process. Tarn's come here through the
// linker's --wrap, and SQLite's through its own table of calls. Those of DuckDB, which only reads table files
// and does so on threads of its own, are left alone.

#include <fcntl.h>
#include <sched.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdarg>
#include <filesystem>

#include "simulation/process.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses these names
extern "C" {
int __real_open(const char* path, int flags, ...);
ssize_t __real_pread(int file, void* into, size_t size, off_t offset);
int __real_stat(const char* path, struct stat* status);
ssize_t __real_pwrite(int file, const void* bytes, size_t size, off_t offset);
int __real_mkdir(const char* path, mode_t mode);
int __real_rename(const char* from, const char* to);
int __real_unlink(const char* path);
int __real_getentropy(void* into, size_t size);
int __real_sqlite3_step(sqlite3_stmt* statement);
}

namespace tarn::simulation {
namespace {

using Kind = Step::Kind;
using Effect = Process::Effect;

std::string name_of(const char* path) { return path; }
std::string name_of(int file) { return std::filesystem::read_symlink(path_of(file)); }

Process::Outcome outcome_of(Kind kind, std::string_view verb, auto file) {
  Process* process = Process::current();
  return process ? process->take_step(kind, verb, [&] { return name_of(file); }) : Process::Outcome();
}

int failing_with(int error) {
  errno = error;
  return -1;
}

// For a call that happens whole or not at all.
auto step(Kind kind, std::string_view verb, auto file, auto call) -> decltype(call()) {
  const auto [effect, error] = outcome_of(kind, verb, file);
  const auto result = effect == Effect::kWhole ? call() : -1;
  return error ? failing_with(error) : result;
}

int open_file(const char* path, int flags, int mode) {
  const auto call = [&] { return __real_open(path, flags, mode); };
  // SQLite seeds itself from there, once.
  if (std::string_view(path) == "/dev/urandom") return call();
  return flags & O_CREAT ? step(Kind::kWrite, "create", path, call) : step(Kind::kRead, "open", path, call);
}

int truncate_file(int file, off_t size) {
  return step(Kind::kChange, "truncate", file, [&] { return ftruncate(file, size); });
}

// Nothing is really synced: the disk's model takes note instead.
int sync_file(int file) {
  return step(Kind::kSync, "sync", file, [&] {
    if (Process* process = Process::current()) {
      const Process::Aside aside;
      process->disk().sync(file);
    }
    return 0;
  });
}

}  // namespace

extern "C" {

// SQLite's table lacks these two, so they replace the C library's for the whole program.
int fsync(int fd) { return sync_file(fd); }
int fdatasync(int fildes) { return sync_file(fildes); }

int __wrap_open(const char* path, int flags, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  std::va_list rest;
  va_start(rest, flags);
  const int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
  va_end(rest);
  return open_file(path, flags, mode);
}

ssize_t __wrap_pread(int file, void* into, size_t size, off_t offset) {
  return step(Kind::kRead, "read", file, [&] { return __real_pread(file, into, size, offset); });
}

int __wrap_stat(const char* path, struct stat* status) {
  return step(Kind::kRead, "stat", path, [&] { return __real_stat(path, status); });
}

ssize_t __wrap_pwrite(int file, const void* bytes, size_t size, off_t offset) {
  const auto [effect, error] = outcome_of(Kind::kWrite, "write", file);
  if (!error) return __real_pwrite(file, bytes, size, offset);
  if (effect == Effect::kPartial) __real_pwrite(file, bytes, size / 2, offset);
  return failing_with(error);
}

int __wrap_mkdir(const char* path, mode_t mode) {
  return step(Kind::kWrite, "mkdir", path, [&] { return __real_mkdir(path, mode); });
}

int __wrap_rename(const char* from, const char* to) {
  return step(Kind::kChange, "rename to", to, [&] { return __real_rename(from, to); });
}

int __wrap_unlink(const char* path) {
  return step(Kind::kChange, "delete", path, [&] { return __real_unlink(path); });
}

// The catalog is in the state database, so this loses the replies of its commits too.
int __wrap_sqlite3_step(sqlite3_stmt* statement) {
  sqlite3* connection = sqlite3_db_handle(statement);
  const bool writes =
      sqlite3_txn_state(connection, nullptr) == SQLITE_TXN_WRITE || !sqlite3_stmt_readonly(statement);
  const int code = __real_sqlite3_step(statement);
  if (code != SQLITE_DONE || !writes || !sqlite3_get_autocommit(connection)) return code;
  return outcome_of(Kind::kCommit, "reply to", sqlite3_sql(statement)).error ? SQLITE_IOERR : code;
}

int __wrap_getentropy(void* into, size_t size) {
  Process* process = Process::current();
  if (!process) return __real_getentropy(into, size);
  process->entropy().bytes(size).copy(static_cast<char*>(into), size);
  return 0;
}

// With one core Tarn starts no threads, so its steps come in the same order every time.
int __wrap_sched_getaffinity(pid_t /*process*/, size_t size, cpu_set_t* cores) {
  CPU_ZERO_S(size, cores);
  CPU_SET_S(0, size, cores);
  return 0;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace {

[[gnu::constructor]] void redirect_sqlite() {
  sqlite3_vfs* files = sqlite3_vfs_find(nullptr);
  const auto redirect = [&](const char* name, auto* function) {
    if (files->xSetSystemCall(files, name, reinterpret_cast<sqlite3_syscall_ptr>(function)) != SQLITE_OK) {
      std::abort();
    }
  };
  redirect("open", open_file);
  redirect("pread", __wrap_pread);
  redirect("pread64", __wrap_pread);
  redirect("pwrite", __wrap_pwrite);
  redirect("pwrite64", __wrap_pwrite);
  redirect("ftruncate", truncate_file);
  redirect("unlink", __wrap_unlink);
}

}  // namespace
}  // namespace tarn::simulation
