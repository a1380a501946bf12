#pragma once

#include <sys/types.h>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>
#include "base/error.h"

namespace tarn {

// A program, started with no shell and with nothing on its input. Neither it nor any process in its group
// outlives this object, or this process.
class Process {
 public:
  struct Command {
    std::string program;                             // by its path, or from PATH
    std::vector<std::string> arguments;              // the first is its name
    std::string folder;                              // the current one, if empty
    std::map<std::string, std::string> environment;  // over that of this process
  };

  // kNotFound if there is no such program.
  static Result<std::unique_ptr<Process>> start(Command command);

  Process() = default;
  Process(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }

  // Waits a moment for output, and adds it to `out` and `err`. False once the program has ended, and all that
  // it wrote has been read.
  bool read();

  // Ends it and its group, if they still run. Returns its wait status.
  int end();

  std::string out, err;

 private:
  class Pipe {
   public:
    Pipe() = default;
    Pipe(const Pipe&) = delete;
    ~Pipe();

    Status open();
    int reading_end() const { return ends_[0]; }
    int writing_end() const { return ends_[1]; }
    void close_writing_end();
    void read_into(std::string& text);

   private:
    std::array<int, 2> ends_{-1, -1};
  };

  Status spawn(Command& command);
  Status end_with_this_process() const;
  bool has_exited() const;

  pid_t id_ = 0;
  std::optional<int> status_;
  Pipe out_, err_, lifeline_;
};

}  // namespace tarn
