#pragma once

// Which results were made from inputs that have changed since.
//
// A transform's table has a property that says: these results are true for these versions of the inputs, but
// for those that are listed as stale or sealed. Each load brings it up to the versions that it has read, so
// that a check only ever compares what has happened since the last load.

#include <functional>
#include <string>
#include <vector>

#include "lake/lake.h"
#include "table/loaded_record.h"

namespace tarn {

// The tables that a query names, at one commit; but for the signals, which its own run would change.
struct Inputs {
  std::string commit;
  std::vector<Table> tables;

  static Result<Inputs> at(const Lake& lake, const Pipeline& pipeline, const std::string& ref);
};

// Gives stale_numbers() from another process, for one that runs no query itself.
using StaleElsewhere = std::function<Result<Ranges>(const Pipeline&, const std::string& commit)>;

Result<Ranges> stale_numbers(const Lake& lake, const Pipeline& pipeline, const std::string& ref,
                             const StaleElsewhere& elsewhere = nullptr);

// In slot order: a transform's results on the lake's branch, or the crawls of a for_each whose items have
// changed.
Result<std::vector<CrawlRecord>> stale_crawls(const Lake& lake, const Pipeline& pipeline,
                                              const StaleElsewhere& elsewhere = nullptr);

struct InputsProperty {
  iceberg::Properties::value_type property;
  Ranges
      sealed;  // results whose rows an input has overwritten, and which only their own commit can give again
};

// For a commit to `base`, which holds the results `held`, that computes those in `redone` from `inputs`.
Result<InputsProperty> record_inputs(const Lake& lake, const Pipeline& pipeline,
                                     const std::optional<Table>& base, const Inputs& inputs,
                                     const Ranges& held, const Ranges& redone);

}  // namespace tarn
