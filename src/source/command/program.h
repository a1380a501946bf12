#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>
#include "base/posix.h"
#include "config/template.h"

namespace tarn::command {

// A program, as a pipeline file gives it.
struct Program {
  std::vector<Template> arguments;  // the first is the program
  std::map<std::string, Template> environment;
  std::string folder;
  Duration timeout = std::chrono::minutes(30);  // for each silence on its standard output

  std::vector<Template> templates() const;
  std::string name() const;  // for messages
};

// Text that a program reads by a path. It is only in memory, only for this user, and gone with this process.
class PrivateFile {
 public:
  static Result<PrivateFile> of(std::string_view text);
  std::string path() const;

 private:
  explicit PrivateFile(Descriptor file) : file_(std::move(file)) {}
  Descriptor file_;
};

// Takes what it can use from the start of the output so far, and returns whether it wants more. It is also
// called while the program is silent, and last with `is_all` if that has ended well.
using OutputReader = std::function<Result<bool>(std::string& output, bool is_all)>;

// Fails unless the program ends with status 0, or the reader has had enough. Each error of its own, and each
// that the reader makes with rubbish(), has the end of the program's standard error.
Status run_program(const Program& program, const Variables& variables,
                   const std::vector<std::string>& more_arguments, const OutputReader& read);

std::unexpected<Error> rubbish(std::string_view reason);

// Removes and returns the whole lines at the start.
std::string take_lines(std::string& output, bool is_all);

}  // namespace tarn::command
