#include "source/command/program.h"

#include <sys/wait.h>
#include <unistd.h>
#include <ranges>
#include <span>
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "config/credential_names.h"
#include "source/command/setting_secrets.h"
#include "storage/object_store.h"

namespace tarn::command {
namespace {

// Secrets are removed before it is cut into lines, since one may have several.
std::string last_lines(const std::string& text) {
  constexpr std::size_t kMostLines = 12;
  const std::string safe = redact(text);
  const std::vector<std::string_view> lines = split(trim(safe), '\n');
  std::string shown;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), kMostLines)))
    shown += "\n  " + excerpt(trim(line), 400);
  return trim(safe).empty() ? "It wrote nothing to stderr" : "The end of its stderr:" + shown;
}

Result<Process::Command> command_for(const Program& program, const Variables& variables) {
  Process::Command command{.folder = program.folder};
  for (const Template& argument : program.arguments)
    command.arguments.push_back(TRY(argument.render(variables)));
  for (const auto& [name, value] : program.environment) {
    const std::string text = TRY(value.render(variables));
    remember_secrets_in(text);
    command.environment[name] = text;
  }
  command.program = command.arguments[0];
  // It gets these too, and may print them.
  for (char** variable = environ; *variable; ++variable) {
    const std::string_view name = split(*variable, '=')[0];
    remember_secrets_in(std::string(std::string_view(*variable).substr(name.size())));
    if (credential_sign(name, false) == CredentialSign::kSure ||
        (secrecy_by_name(name) == Secrecy::kCredential && name.contains('_')))
      remember_secret(std::getenv(std::string(name).c_str()), fmt::format("${{{}}}", name),
                      Secrecy::kBackendKey);
  }
  return command;
}

}  // namespace

std::vector<Template> Program::templates() const {
  std::vector<Template> all = arguments;
  all.append_range(std::views::values(environment));
  return all;
}

std::string Program::name() const { return std::string(base_name(arguments[0].source().source)); }

Result<PrivateFile> PrivateFile::of(std::string_view text) {
  Descriptor file = TRY(Descriptor::in_memory());
  TRY(file.write_at(0, text));
  return PrivateFile(std::move(file));
}

// Unlike a descriptor that is handed down, this also serves the programs that a wrapper starts.
std::string PrivateFile::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_.number()); }

std::unexpected<Error> rubbish(std::string_view reason) {
  return fail(ErrorKind::kDamaged, "its output is wrong: {}", reason);
}

std::string take_lines(std::string& output, bool is_all) {
  const std::size_t end = is_all ? output.size() : output.rfind('\n') + 1;
  std::string lines = std::exchange(output, output.substr(end));
  lines.resize(end);
  return lines;
}

Status run_program(const Program& program, const Variables& variables,
                   const std::vector<std::string>& more_arguments, const OutputReader& read) {
  using Steady = std::chrono::steady_clock;
  constexpr std::size_t kKeptBytes = 1 << 18;
  Process::Command command = TRY(command_for(program, variables));
  command.arguments.append_range(more_arguments);
  const auto started = Process::start(std::move(command));
  if (!started) {
    const bool is_a_line =
        program.arguments.size() == 1 && program.arguments[0].source().source.contains(' ');
    return fail("{}; {}", started.error().message,
                is_a_line ? "there is no shell, so write each argument as an item of the list"
                          : "name a program on PATH, or give its path from the project's folder");
  }
  Process& process = **started;
  const auto blame = [&](std::string_view what) {
    // It may be about to say what has gone wrong.
    for (const auto until = Steady::now() + std::chrono::milliseconds(300);
         Steady::now() < until && process.read();)
      process.out.clear();
    return fail("{}: {}. Nothing was published. {}", printable(program.name()), what,
                last_lines(process.err));
  };
  const auto pass_on = [&](bool is_all) -> Result<bool> {
    auto wants_more = read(process.out, is_all);
    return failed_with(wants_more, ErrorKind::kDamaged) ? blame(wants_more.error().message) : wants_more;
  };

  auto heard_at = Steady::now();
  for (std::size_t unread = 0; process.read(); unread = process.out.size()) {
    const bool has_spoken = process.out.size() > unread;
    if (!TRY(pass_on(false))) return {};
    if (has_spoken) heard_at = Steady::now();
    if (process.err.size() > 2 * kKeptBytes) process.err.erase(0, process.err.size() - kKeptBytes);
    if (Steady::now() - heard_at > program.timeout)
      return blame(fmt::format("it printed nothing for {} (source.command.timeout), and was stopped",
                               format_duration(program.timeout)));
  }
  const int status = process.end();
  if (WIFSIGNALED(status)) return blame(fmt::format("it was ended by signal {}", WTERMSIG(status)));
  if (status != 0) return blame(fmt::format("it ended with status {}", WEXITSTATUS(status)));
  log::debug("{}: {}", printable(program.name()), last_lines(process.err));
  return pass_on(true).transform([](bool /*wants_more*/) {});
}

}  // namespace tarn::command
