// `holds`: prints the list that the agent stores.
#include "hold_table.h"
#include "output.h"

namespace hubtether::cli {

Task<int> holds(const config::Config& config, const Options& options) {
  Scope scope;
  kube::Client worker(*config.worker.access, net::Peer::worker, scope);
  const auto table = co_await read_holds(worker, config.worker.ns);
  co_await scope.close();
  if (!table) co_return complain(finding, table.error().message);
  if (options.json()) {
    print_json({{"holds", to_json(table->rows)}, {"unlisted", table->unlisted}, {"warnings", table->warnings}});
    co_return fine;
  }
  if (!table->rows.empty()) print_holds(table->rows);
  if (table->rows.empty() && table->unlisted == 0) print_line("nothing is held");
  warn_of_gaps(*table);
  co_return fine;
}

}  // namespace hubtether::cli
