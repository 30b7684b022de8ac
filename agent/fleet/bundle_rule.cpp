#include "hubtether/fleet/bundle_rule.h"

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"

namespace hubtether::fleet {
namespace {

std::string text_for(const std::string& worker, const std::string& for_x, const std::string& for_y) {
  std::string text;
  for (std::size_t i = 0; i < for_x.size(); ++i) for_x[i] == for_y.at(i) ? text += for_x[i] : text += worker;
  return text;
}

}  // namespace

std::vector<BundleRule> BundleRule::all_in(const FleetFile& file) {
  const config::Config x = file.config_for("x").value_or(file.common()), y = file.config_for("y").value_or(x);
  std::vector<BundleRule> rules;
  for (std::size_t index = 0; index < x.sync.size(); ++index) {
    if (x.sync[index].type != config::SyncRule::Type::bundle) continue;
    BundleRule& rule = rules.emplace_back();
    rule.name_ = x.sync[index].name;
    rule.of_x_ = x.sync[index].bundle;
    rule.of_y_ = y.sync[index].bundle;
  }
  return rules;
}

std::string BundleRule::namespace_for(const std::string& worker) const { return text_for(worker, of_x_.ns, of_y_.ns); }

rules::BundleOptions BundleRule::options_for(const std::string& worker) const {
  rules::BundleOptions options = of_x_;
  options.ns = namespace_for(worker);
  options.label_selector = text_for(worker, of_x_.label_selector, of_y_.label_selector);
  options.to_ns = text_for(worker, of_x_.to_ns, of_y_.to_ns);
  for (std::size_t index = 0; index < options.namespaces.size(); ++index)
    options.namespaces[index] = text_for(worker, of_x_.namespaces[index], of_y_.namespaces[index]);
  return options;
}

Result<Labels> BundleRule::labels_for(const std::string& worker) const {
  if (is_shared() && of_x_.label_selector != of_y_.label_selector) {
    return fail("the labelSelector of rule " + name_ +
                " has ${worker}, so no one bundle can serve the fleet; take that out, or put it in the namespace");
  }
  const Selector selector = Selector::parse(options_for(worker).label_selector).value_or(Selector());
  Labels labels = selector.example();
  labels.emplace(marks::bundle_label, "true");
  if (selector.matches(labels)) return labels;
  return fail("cannot tell which labels would match the labelSelector of rule " + name_);
}

Result<BundleRule> choose_rule(const std::vector<BundleRule>& rules, const std::string& named,
                               const std::set<std::string>& having_app) {
  if (rules.empty()) return fail("the fleet file has no bundle rule; add one, and run `hubtether fleet update`");
  const bool has_shared = std::ranges::any_of(rules, &BundleRule::is_shared);
  std::vector<std::string> names;
  std::vector<BundleRule> fitting;
  for (const BundleRule& rule : rules) {
    names.push_back(rule.name());
    const bool fits = !named.empty()        ? rule.name() == named
                      : !having_app.empty() ? having_app.contains(rule.name())
                                            : rule.is_shared() == has_shared;
    if (fits) fitting.push_back(rule);
  }
  if (fitting.size() == 1) return fitting.front();
  return fail(
      (named.empty() ? "choose a bundle rule with --rule" : "no bundle rule is called \"" + shorten(named, 80) + "\"") +
      "; the fleet file has " + join(names, ", "));
}

}  // namespace hubtether::fleet
