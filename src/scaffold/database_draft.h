#pragma once

#include <map>
#include <string>

#include "scaffold/first_draft.h"

namespace tarn {

struct DatabaseDraft : FirstDraft {
  std::map<std::string, std::string> secrets;  // that were in the URL, by the variables that stand for them
};

// The database's name, as a pipeline and a namespace can have it.
std::string name_for_database(std::string_view url);

// Asks the database what it has and allows, and writes a commented pipeline file for all its tables.
Result<DatabaseDraft> draft_database_pipeline(const Project& project, const std::string& name,
                                              const std::string& url);

}  // namespace tarn
