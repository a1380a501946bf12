#include "scheduler/alerts.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "run/notify.h"
#include "scheduler/planner.h"

namespace tarn::scheduler {
namespace {

constexpr std::size_t kMaxTextLength = 1500;
// Alerts that the webhook has yet to take: a line of JSON for each, oldest first.
constexpr auto kOutbox = "unsent alerts";
constexpr std::int64_t kMaxUnsent = 200;

void drop_first(std::string& lines) { lines.erase(0, lines.find('\n') + 1); }

// In Slack, <!channel> would call everyone, and an API's error could hold it.
std::string as_slack_text(std::string text) {
  return replace_all(replace_all(replace_all(std::move(text), "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

// A gap can stand for a long time, and must not hide a failure that comes after it.
int gravity_of(std::string_view event) {
  if (event.empty()) return 0;
  return event == "incomplete" || event == "stale" ? 1 : 2;
}

}  // namespace

Status announce(const Lake& lake, const std::string& pipeline, const Verdict& verdict, bool is_overdue) {
  const Problem* problem = nullptr;
  for (const Problem& one : verdict.problems) {
    if (one.is_told_by_leader) continue;
    if ((is_overdue || !one.may_pass) && (!problem || one.kind < problem->kind)) problem = &one;
  }
  const bool is_well = verdict.is_ok();
  if (!is_well && !problem) return {};
  const std::string event(is_well ? "" : problem->word());
  const std::string key = "alert:" + pipeline;
  const int told_before = gravity_of(TRY(lake.runs.value(key)));
  if (gravity_of(event) == told_before || (gravity_of(event) < told_before && verdict.health.is_retrying))
    return {};

  const std::string name = is_system_job(pipeline) ? pipeline.substr(1) : pipeline;
  const std::string news =
      redact(is_well ? name + " has recovered"
                     : fmt::format("{} is {}: {}\n{}", name, event, problem->text.substr(0, kMaxTextLength),
                                   problem->command));
  log::write(is_well ? log::Level::kInfo : log::Level::kWarning, "{}", fmt::make_format_args(news));
  const Json alert{{"text", as_slack_text(fmt::format("Tarn ({}): {}", lake.project.name(), news))},
                   {"event", is_well ? "recovered" : event},
                   {"pipeline", pipeline},
                   {"time", format_timestamp(lake.clock.now())}};
  return lake.runs.update(key, [&](std::string& told) -> Status {
    told = event;
    if (!lake.project.webhook) return {};
    return lake.runs.update(kOutbox, [&](std::string& lines) -> Status {
      if (std::ranges::count(lines, '\n') >= kMaxUnsent) drop_first(lines);
      lines += dump(alert) + "\n";
      return {};
    });
  });
}

Status deliver_alerts(const Lake& lake) {
  while (lake.project.webhook) {
    const std::string unsent = TRY(lake.runs.value(kOutbox));
    if (unsent.empty()) break;
    TRY(within("cannot send an alert to the webhook",
               post_json(lake, *lake.project.webhook, TRY(parse_json(split(unsent, '\n')[0])))));
    TRY(lake.runs.update(kOutbox, [](std::string& lines) { return drop_first(lines), Status(); }));
  }
  return {};
}

}  // namespace tarn::scheduler
