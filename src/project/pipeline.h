#pragma once

// A pipeline, as its file describes it. docs/pipelines.md is the reference.

#include <cstdint>
#include <optional>
#include <string>

#include "base/cron.h"
#include "source/source.h"
#include "table/mode/mode.h"

namespace tarn {

enum class Engine : std::uint8_t { kBuiltin, kSpark };

// How a query's results are kept true when its inputs change.
enum class Refresh : std::uint8_t {
  kNever,      // it is no query; or each result is a record of its moment, which could not be made again
  kEverySlot,  // each slot that read a changed row is computed again
  kNewest,     // the table is the newest result alone, which is computed again
  kByNewRun,   // results pile up by key or partition, so one more is added and none is withdrawn
};

struct Pipeline {
  std::string name;
  std::string stream;             // if it is one of a file's streams, and so is named FILE.STREAM
  bool awaits_discovery = false;  // it stands for a file whose source has not yet named its streams
  std::string description;
  std::optional<Schedule> schedule;
  std::optional<Timestamp> start;
  bool catchup = false;
  bool paused = false;
  Duration delay{};
  std::optional<Duration> sla;

  std::shared_ptr<const Source> source;
  bool has_slot_as_lower_bound = false;  // as in `since: {{ slot.start }}`
  std::optional<Duration> keep_raw;      // for ever, if none
  std::optional<TableSettings> table;
  Engine engine = Engine::kBuiltin;  // that runs its query, or decodes its pages

  // Without its folder and extension.
  std::string file_name() const {
    return stream.empty() ? name : name.substr(0, name.size() - stream.size() - 1);
  }

  bool is_remote() const { return source->kind.is_remote; }
  bool tracks_files() const { return source->kind.tracks_files; }
  bool is_incremental() const { return source->has_cursor; }
  // Its crawls depend on the ones before, so they run one at a time.
  bool is_chain() const { return is_incremental() || tracks_files(); }

  // The pipeline of its file, whose runs crawl all its streams at once; empty if there is none.
  std::string leader() const { return source->has_leader ? file_name() : ""; }
  bool is_leader() const { return source->is_leader; }
  bool follows_log() const { return source->follows_log; }
  // Its schedule is `@every`, whose slots only say when to look.
  bool is_continuous() const { return schedule && schedule->period(); }

  // The pipeline whose records its for_each goes over; empty if there is none.
  const std::string& parent() const { return source->parent; }
  // Null unless it is a transform of the lake's tables.
  const TableQuery* query() const { return source->query ? &*source->query : nullptr; }

  // Whether its query has this word; and whether it names this table.
  bool mentions(const std::string& word) const;
  bool reads(const TableName& other) const;
  // Whether it needs the slots of `input`: it is a transform of its table, asks about its records, or is led
  // by it.
  bool depends_on(const Pipeline& input) const;

  // Whether what it asks of its source depends on the slot.
  bool asks_for_slot() const { return uses("slot.start") || uses("slot.end"); }
  bool uses(std::string_view variable) const;
  // A crawl has what is new since the last, or what its slot bounds.
  bool crawls_only_parts() const;
  // Each slot has data of its own, which can be fetched at any time.
  bool is_by_slot() const;
  // A run gets all that the runs before it have missed.
  bool catches_up_by_itself() const { return !is_by_slot() && !is_current_only(); }
  // A scheduled API with no slot variable and no cursor: whenever it is asked, it answers about now.
  bool is_current_only() const;
  // Its crawls tell of the moment when they are made, and that of the greater slot wins, so no new one may
  // have a slot before the last.
  bool needs_rising_slots() const;
  Refresh refresh() const;
  Slot slot_at(Timestamp start_time) const;
};

}  // namespace tarn
