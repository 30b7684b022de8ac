#include "hubtether/rules/helm.h"

#include <algorithm>

#include "hubtether/core/text.h"

namespace hubtether::rules::helm {
namespace {

const Json& hook_of(const Json& manifest) { return at(manifest, "metadata", "annotations", "helm.sh/hook"); }

bool is_install_or_upgrade(std::string_view written) {
  const std::string event = lowercase(trim(written));
  return event == "pre-install" || event == "post-install" || event == "pre-upgrade" || event == "post-upgrade" ||
         event == "crd-install";
}

}  // namespace

bool is_hook(const Json& manifest) { return !hook_of(manifest).is_null(); }

// Helm also leaves out a hook whose event it does not know.
std::string why_skipped(const Json& manifest) {
  const std::string& events = text(hook_of(manifest));
  if (!is_hook(manifest) || std::ranges::any_of(split(events, ','), is_install_or_upgrade)) return "";
  return "it is a Helm hook for \"" + shorten(events, 80) + "\"; only install and upgrade hooks are applied";
}

bool asks_to_be_kept(const Json& manifest) {
  return lowercase(trim(text_at(manifest, "metadata", "annotations", "helm.sh/resource-policy"))) == "keep";
}

}  // namespace hubtether::rules::helm
