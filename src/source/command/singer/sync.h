#pragma once

#include "source/command/singer/catalog.h"
#include "source/command/singer/tap.h"

namespace tarn::command {

// One run of a tap, for one of its streams.
struct Sync {
  const Tap& tap;
  const TapStream& stream;
  const Discovery& all;
  bool keeps_state = false;
  bool merges = false;          // a record that comes again does no harm
  bool expects_no_key = false;  // the table appends only because the catalog names none
};

// Lands the stream's records as JSON Lines, and fills in the manifest's pages and schema. `cursor` comes as
// the crawl before has left it, and its value is the tap's state.
//
// Where records merge, a state is stored as a checkpoint once the records before it have landed, and another
// attempt goes on from there. Elsewhere each starts over, since a tap may repeat any record from such a
// state.
Status run_sync(const Sync& sync, const Extraction& extraction, raw::CursorState& cursor,
                raw::Manifest& manifest);

}  // namespace tarn::command
