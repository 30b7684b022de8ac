#include "hubtether/fleet/ca_rotation.h"

#include <fmt/core.h>

#include <array>

#include "hubtether/core/text.h"

namespace hubtether::fleet {

CaRotation::Step CaRotation::step() const {
  if (!lacking.empty() || !unheard.empty()) return Step::add;
  return !has_switched ? Step::wait : *has_switched ? Step::drop : Step::switch_server;
}

std::string CaRotation::advice() const {
  const std::string ca = fmt::format("the CA {} ({})", newest.id, shorten(newest.subject, 80));
  std::vector<std::string> behind = lacking;
  behind.insert(behind.end(), unheard.begin(), unheard.end());
  switch (step()) {
    case Step::add:
      return fmt::format("do not switch {} to {} yet: it has not reached {}; run `hubtether fleet update`", hub, ca,
                         some_of(behind));
    case Step::wait:
      return fmt::format("every worker trusts {}, so {} may switch to it; drop no CA, as its endpoint cannot be asked",
                         ca, hub);
    case Step::switch_server:
      return fmt::format("every worker trusts {}: it is safe to switch {} to it, and not yet to drop the others", ca,
                         hub);
    case Step::drop:
      break;
  }
  return fmt::format("{} has switched to {}: once all its API servers have, it is safe to drop the others", hub, ca);
}

std::string_view to_string(CaRotation::Step step) {
  constexpr std::array<std::string_view, 4> names{"add", "wait", "switch", "drop"};
  return names.at(static_cast<std::size_t>(step));
}

std::optional<CaRotation> rotation_of(const config::Hub& hub, const std::vector<net::CertificateInfo>& bundle,
                                      const Roster& roster) {
  if (bundle.empty()) return std::nullopt;
  CaRotation rotation{hub.name, std::ranges::max(bundle | std::views::reverse, {}, &net::CertificateInfo::issued)};
  for (const auto& [name, member] : roster.members()) {
    if (!member.in_fleet) continue;
    const hub::WorkerReport::Hub* seen = member.latest ? member.latest->report.find_hub(hub.name) : nullptr;
    if (seen == nullptr || seen->authorities.empty()) {
      rotation.unheard.push_back(name);
    } else if (std::ranges::any_of(bundle,
                                   [&](const auto& ca) { return std::ranges::count(seen->authorities, ca.id) == 0; })) {
      rotation.lacking.push_back(name);
    }
  }
  return bundle.size() > 1 || !rotation.lacking.empty() ? std::optional(std::move(rotation)) : std::nullopt;
}

}  // namespace hubtether::fleet
