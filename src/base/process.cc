#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <system_error>
#include <utility>
#include "base/log.h"
#include "base/posix.h"
#include "base/text.h"

namespace tarn {
namespace {

constexpr int kLifelineDescriptor = STDERR_FILENO + 1;

// With a null at the end.
std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable; ++variable) {
    if (!changes.contains(std::string(split(*variable, '=')[0]))) variables.emplace_back(*variable);
  }
  for (const auto& [name, value] : changes) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

}  // namespace

Process::Pipe::~Pipe() { std::ranges::for_each(ends_, close); }

Status Process::Pipe::open() {
  return pipe2(ends_.data(), O_CLOEXEC) == 0 ? Status() : os_error("open", "a pipe");
}

void Process::Pipe::close_writing_end() { close(std::exchange(ends_[1], -1)); }

void Process::Pipe::read_into(std::string& text) {
  int waiting = 0;
  ioctl(ends_[0], FIONREAD, &waiting);
  const std::size_t size = text.size();
  text.resize(size + std::max(waiting, 1));
  const ssize_t count = TEMP_FAILURE_RETRY(::read(ends_[0], &text[size], text.size() - size));
  text.resize(size + std::max<ssize_t>(count, 0));
  if (count <= 0) close(std::exchange(ends_[0], -1));
}

// In a group of its own, so that Ctrl-C reaches only the parent, and with no signal blocked or ignored.
Status Process::spawn(Command& command) {
  std::vector<std::string> variables = environment_with(command.environment);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, out_.writing_end(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, err_.writing_end(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, lifeline_.reading_end(), kLifelineDescriptor);
  // A socket that a library has opened would otherwise stay open for as long as the child lives.
  posix_spawn_file_actions_addclosefrom_np(&files, kLifelineDescriptor + 1);
  if (!command.folder.empty()) posix_spawn_file_actions_addchdir_np(&files, command.folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);

  const int error = posix_spawnp(&id_, command.program.c_str(), &files, &attributes,
                                 pointers_to(command.arguments).data(), pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    id_ = 0;
    return fail(error == ENOENT ? ErrorKind::kNotFound : ErrorKind::kFailed, "cannot start {}: {}",
                command.program, std::generic_category().message(error));
  }
  return {};
}

// Only this process holds the pipe's writing end. When that closes, however this process ends, the kernel
// tells the owner of the reading end: here the child's whole group, and by SIGKILL. PR_SET_PDEATHSIG would
// reach only the child itself, and not the JVM or the Python that it has started. If the child has closed
// its copy, as ssh does, the reading end may be the first to go, and so the writing end is watched too.
Status Process::end_with_this_process() const {
  for (const int end : {lifeline_.reading_end(), lifeline_.writing_end()}) {
    if (fcntl(end, F_SETOWN, -id_) != 0 || fcntl(end, F_SETSIG, SIGKILL) != 0 ||
        fcntl(end, F_SETFL, O_ASYNC) != 0)
      return os_error("watch", "a child process");
  }
  return {};
}

Result<std::unique_ptr<Process>> Process::start(Command command) {
  auto process = std::make_unique<Process>();
  for (Pipe* pipe : {&process->lifeline_, &process->out_, &process->err_}) TRY(pipe->open());
  fcntl(process->out_.reading_end(), F_SETPIPE_SZ, 1 << 20);  // so that it can go on while a page is stored
  TRY(process->spawn(command));
  if (const Status tied = process->end_with_this_process(); !tied) log::debug("{}", tied.error().message);
  process->out_.close_writing_end();
  process->err_.close_writing_end();
  return process;
}

Process::~Process() {
  if (id_ != 0) end();
}

// It is left unreaped, so that its id, which is that of its group, goes to no other process.
bool Process::has_exited() const {
  siginfo_t info{};
  if (waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return true;
  // What it has started may yet complete its output, unless it has failed.
  return info.si_pid != 0 && (out_.reading_end() < 0 || info.si_status != 0);
}

bool Process::read() {
  constexpr int kGlanceMs = 50;
  const bool is_closed = out_.reading_end() < 0;
  // What it has left running may keep the pipes open for ever.
  const bool is_over = has_exited();
  std::array ready{pollfd{out_.reading_end(), POLLIN, 0}, pollfd{err_.reading_end(), POLLIN, 0}};
  const int wait = is_closed ? 1 : kGlanceMs;
  poll(ready.data(), ready.size(), is_over ? 0 : wait);
  if (ready[0].revents != 0) out_.read_into(out);
  if (ready[1].revents != 0) err_.read_into(err);
  return !is_over || ready[1].revents != 0;
}

int Process::end() {
  if (status_) return *status_;
  kill(-id_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(id_, &status_.emplace(), 0));
  return *status_;
}

}  // namespace tarn
