// The scripts know nothing of the commands. At each Tab they ask `tarn __complete` (complete.cc), so they
// stay right when Tarn is upgraded.

#include "cli/command.h"

namespace tarn::cli {
namespace {

constexpr auto kBash = R"bash(# Completions of tarn for bash.
_tarn() {
  local kind word
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\t' read -r word _; do COMPREPLY+=("$word"); done
  } < <("${1/#\~/$HOME}" __complete -- "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}
complete -F _tarn tarn
)bash";

constexpr auto kZsh = R"zsh(#compdef tarn
# Completions of tarn for zsh.
_tarn() {
  local -a answer candidates
  answer=("${(@f)$(${~words[1]} __complete -- "${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null)}")
  compset -P 1 '--*='
  case $answer[1] in
    files) _files ;;
    folders) _path_files -/ ;;
    *)
      candidates=("${(@)${(@)answer[2,-1]//:/\\:}/$'\t'/:}")
      _describe tarn candidates
      ;;
  esac
}
# From a folder of $fpath, this file is itself the function.
if [[ $funcstack[1] == _tarn ]]; then _tarn "$@"; else compdef _tarn tarn; fi
)zsh";

constexpr auto kFish = R"fish(# Completions of tarn for fish.
function __tarn_complete
    set -l program (commandline -opc)[1]
    set -l answer ($program __complete -- (commandline -cp | string collect) 2>/dev/null)
    set -l parts (string match -r -- '^(--[^=]*=|)(.*)' (commandline -ct))
    switch "$answer[1]"
        case files
            set answer files (__fish_complete_path "$parts[3]")
        case folders
            set answer folders (__fish_complete_directories "$parts[3]" '')
    end
    string join \n -- "$parts[2]"$answer[2..]
end
complete -c tarn -f -a '(__tarn_complete)'
)fish";

Status print_script(const Arguments& arguments) {
  const std::map<std::string, const char*> scripts{{"bash", kBash}, {"zsh", kZsh}, {"fish", kFish}};
  fmt::print("{}", scripts.at(arguments.text("SHELL")));
  return {};
}

}  // namespace

Command completions_command() {
  return {"completions",
          "Print the script that makes a shell complete commands, options and pipelines",
          "source <(tarn completions bash)",
          {{.name = "SHELL", .help = "The shell", .required = true, .choices = {"bash", "zsh", "fish"}}},
          print_script};
}

}  // namespace tarn::cli
