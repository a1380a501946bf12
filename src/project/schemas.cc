#include "project/schemas.h"

#include <array>

namespace tarn {
namespace {

constexpr auto kProjectSchema = std::to_array<char>({
#embed "../../schemas/tarn.json"
});
constexpr auto kPipelineSchema = std::to_array<char>({
#embed "../../schemas/pipeline.json"
});

}  // namespace

std::string_view project_schema() { return std::string_view(kProjectSchema); }
std::string_view pipeline_schema() { return std::string_view(kPipelineSchema); }

}  // namespace tarn
