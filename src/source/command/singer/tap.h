#pragma once

#include <string>
#include <utility>
#include <vector>
#include "config/template_tree.h"
#include "source/command/program.h"
#include "source/command/singer/config_secrets.h"
#include "source/source.h"

namespace tarn::command {

// A Singer tap, as a pipeline file gives it:
// https://github.com/singer-io/getting-started/blob/master/docs/SPEC.md
struct Tap {
  Program program;
  TemplateTree config;
  bool has_discovery = true;
  std::string catalog_flag = "--catalog";
  Compression compression = Compression::kNone;

  std::vector<Template> templates() const;

  // With `--config`, and each of these flags with a private file of its text.
  Status run(const Variables& variables, std::vector<std::pair<std::string, std::string>> files,
             std::vector<std::string> flags, const OutputReader& read) const;

  // Call it before run(), so that they are known for its messages.
  Result<ConfigSecrets> secrets(const Variables& variables) const {
    return ConfigSecrets::of(config, program.environment, variables);
  }

  Result<Discovery> discover(Slot slot) const;
};

}  // namespace tarn::command
