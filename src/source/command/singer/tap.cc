#include "source/command/singer/tap.h"

#include <array>
#include "base/text.h"
#include "source/command/singer/catalog.h"

namespace tarn::command {

std::vector<Template> Tap::templates() const {
  std::vector<const Template*> in_config;
  config.collect_templates(in_config);
  std::vector<Template> all = program.templates();
  for (const Template* text : in_config) all.push_back(*text);
  return all;
}

Status Tap::run(const Variables& variables, std::vector<std::pair<std::string, std::string>> files,
                std::vector<std::string> flags, const OutputReader& read) const {
  files.emplace(files.begin(), "--config", TRY(config.render_json(variables)));
  std::vector<PrivateFile> open;
  std::vector<std::string> arguments;
  for (const auto& [flag, text] : files) {
    open.push_back(TRY(PrivateFile::of(text)));
    arguments.append_range(std::array{flag, open.back().path()});
  }
  arguments.append_range(std::move(flags));
  return run_program(program, variables, arguments, read);
}

Result<Discovery> Tap::discover(Slot slot) const {
  constexpr std::size_t kMaxCatalogBytes = 256'000'000;
  const ConfigSecrets hidden = TRY(secrets({slot}));
  Discovery streams;
  TRY(run({slot}, {}, has_discovery ? std::vector<std::string>{"--discover"} : std::vector<std::string>(),
          [&](std::string& output, bool is_all) -> Result<bool> {
            if (output.size() > kMaxCatalogBytes)
              return rubbish(
                  fmt::format("its catalog is over the limit of {}", format_bytes(kMaxCatalogBytes)));
            if (is_all) streams = TRY(streams_in(output));
            return true;
          }));
  for (DiscoveredStream& stream : streams)
    stream.details = TRY(parse_json(hidden.hide(dump(stream.details))));
  return streams;
}

}  // namespace tarn::command
