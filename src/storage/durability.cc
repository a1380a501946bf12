#include "storage/durability.h"

#include "storage/local_store.h"

namespace tarn {

// An object's bytes are synced before it gets its name, so only the name can be at risk.
Status make_durable(const std::string& folder_uri) {
  return local_path(folder_uri).transform(sync_folder).value_or(Status());
}

}  // namespace tarn
