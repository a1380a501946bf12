// What may come next in a command line, for the scripts of completions.cc. The answer's first line is `files`
// or `folders`, which the shell lists better, or else `words`, followed by a line of WORD, a tab and its
// meaning for each. Nothing here opens a lake or a socket, so Tab never waits.

#include <cstdlib>

#include "base/text.h"
#include "cli/command.h"

namespace tarn::cli {
namespace {

// Splits as a shell does, but expands nothing. The last word is the one at the cursor, and may be empty.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words(1);
  char quote = 0;
  bool is_begun = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && is_space(c)) {
      if (std::exchange(is_begun, false)) words.emplace_back();
      continue;
    }
    is_begun = true;
    if (c == '\\' && quote != '\'') {
      words.back() += line.substr(++i, 1);
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  return words;
}

// Follows a command line word by word, and passes over what it does not know.
class Completer {
 public:
  void read(std::string_view word) {
    word = past_attached_option(word);
    if (awaiting_value_) {
      if (awaiting_value_->name == "-C") folder_ = word;
      awaiting_value_.reset();
    } else if (word.starts_with('-')) {
      awaiting_value_ = option_with_value(word);
    } else if (!has_command_) {
      choose_command(word);
    } else if (const auto taken = next_positional(); taken && taken->kind != Option::Kind::kValues) {
      std::erase_if(options_, [&](const Option& option) { return option.name == taken->name; });
    }
  }

  std::string complete(std::string_view word) {
    typed_ = past_attached_option(word);
    if (awaiting_value_) return values_of(*awaiting_value_);
    if (typed_.starts_with('-')) return option_names();
    if (!has_command_) return command_names();
    const auto positional = next_positional();
    return positional ? values_of(*positional) : option_names();
  }

 private:
  static constexpr auto kWords = "words\n";

  std::optional<Option> option_with_value(std::string_view name) const {
    const auto found = std::ranges::find(options_, name, &Option::name);
    if (found == options_.end() || found->kind == Option::Kind::kFlag) return std::nullopt;
    return *found;
  }

  std::optional<Option> next_positional() const {
    const auto found = std::ranges::find_if(options_, &Option::is_positional);
    return found == options_.end() ? std::nullopt : std::optional(*found);
  }

  // Takes the option from --name=value, and leaves the value.
  std::string_view past_attached_option(std::string_view word) {
    const std::size_t equals = word.find('=');
    if (awaiting_value_ || !word.starts_with("--") || equals == std::string_view::npos) return word;
    awaiting_value_ = option_with_value(word.substr(0, equals));
    return awaiting_value_ ? word.substr(equals + 1) : word;
  }

  void choose_command(std::string_view name) {
    has_command_ = true;
    for (const Command& command : all_commands()) {
      if (command.name == name) options_.append_range(command.options);
    }
  }

  std::string line_for(std::string_view word, std::string_view meaning = "") const {
    if (!word.starts_with(typed_)) return "";
    return fmt::format("{}{}{}\n", word, meaning.empty() ? "" : "\t", meaning);
  }

  std::string command_names() const {
    std::string answer = kWords;
    for (const Command& command : all_commands()) {
      if (!command.is_hidden) answer += line_for(command.name, command.summary);
    }
    return answer;
  }

  std::string option_names() const {
    std::string answer =
        kWords + line_for("--help", "Print help") + line_for("--version", "Print the version");
    for (const Option& option : options_) {
      if (option.is_positional()) continue;
      for (const std::string_view name : split(option.name, ',')) answer += line_for(name, option.help);
    }
    return answer;
  }

  std::string values_of(const Option& option) const {
    if (option.value_name() == "FILE") return "files\n";
    if (option.value_name() == "DIR") return "folders\n";
    std::string answer = kWords;
    for (const std::string& value : option.value_name() == "PIPELINE" ? pipelines() : option.choices) {
      answer += line_for(value);
    }
    return answer;
  }

  // Without reading tarn.yaml, which may be broken or lack a secret. A valid name is safe in any shell.
  std::vector<std::string> pipelines() const {
    Project project{.folder = folder_};
    if (const char* home = std::getenv("HOME"); home && folder_.starts_with("~/")) {
      project.folder.replace(0, 1, home);
    }
    auto names = project.pipeline_names().value_or(std::vector<std::string>());
    for (const std::string& name : std::vector(names)) {
      if (const std::string file = project.file_name_of(name); !std::ranges::contains(names, file))
        names.push_back(file);
    }
    std::ranges::sort(names);
    std::erase_if(names, [](const std::string& name) { return !is_pipeline_name(name); });
    return names;
  }

  std::vector<Option> options_ = global_options();  // a positional one leaves once it is given
  std::optional<Option> awaiting_value_;
  bool has_command_ = false;
  std::string folder_ = ".";
  std::string typed_;  // of the word at the cursor
};

Status complete(const Arguments& arguments) {
  const std::vector<std::string> words = words_of(arguments.text("LINE"));
  Completer completer;
  for (std::size_t i = 1; i + 1 < words.size(); ++i) completer.read(words[i]);
  fmt::print("{}", completer.complete(words.back()));
  return {};
}

}  // namespace

Command complete_command() {
  return {"__complete",
          "What the scripts of `tarn completions` ask",
          "tarn __complete -- 'tarn run tr'",
          {argument("LINE", "A command line, up to the cursor")},
          complete,
          true};
}

}  // namespace tarn::cli
