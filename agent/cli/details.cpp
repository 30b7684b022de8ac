#include "details.h"

#include <map>

namespace hubtether::cli {

std::string details_of(const std::string& command) {
  // Each text begins with the line break after its opening quote.
  const std::map<std::string_view, std::string_view> details{
      {"run", R"(
SIGHUP, or a change of the file, reads the config again; a bad one is
rejected, and the last good one stays. SIGTERM hands over the Lease, and
deletes nothing.

Exit status: 0 after SIGTERM; 1 if it cannot listen; 2 for a bad config.)"},
      {"check", R"(
It changes nothing, needs no running agent, and prints a remedy under each
step that is not ok. With --offline it also takes a fleet file. JSON: ok,
steps[].

Exit status: 0 if no step failed, warnings or not; 1 if one did; 2 for a bad
config.)"},
      {"status", R"(
It asks the agent's port or, with --kubeconfig, reads the holder's note on the
Lease. The JSON is that of /status.

Exit status: 0 whenever an agent answers, in any phase; 1 if none does.)"},
      {"diff", R"(
It changes nothing, needs no running agent, and names fields but never their
values. JSON: hub, changes[], errors[].

Exit status: 0 if nothing would change; 1 if anything would, or could not be
compared.)"},
      {"promote", R"(
It writes on that hub alone, and does not check that anyone follows; `fleet
promote` does both. JSON: ok, hub, lastUpdated, records[].

Exit status: 0 if every claim was written; 1 if one was not; 2 for a
kubeconfig of another cluster.)"},
      {"pin", R"(
A pin outlasts a restart, and stops the timers of holds. It is refused while
the followed hub is reachable and frozen, and for a hub that does not show the
record. The agent has 20 s to answer.

Exit status: 0 if it is pinned; 1 if that is refused, or no agent answers.)"},
      {"unpin", R"(
The agent has 20 s to answer.

Exit status: 0 if no pin is left; 1 if no agent answers.)"},
      {"pause", R"(
A pause needs no hub, and outlasts a switch and a restart. When it ends, the
agent catches up, and undoes what was changed by hand. The agent has 20 s to
answer.

Exit status: 0 if it is paused; 1 if that is refused, or no agent answers.)"},
      {"resume", R"(
It does not lift `paused: true` in the config. The agent has 20 s to answer.

Exit status: 0 if no pause is left; 1 if the config pauses, or no agent
answers.)"},
      {"holds", R"(
It reads the list on the worker, so it works with the hubs or the agent down.
JSON: holds[], warnings[], unlisted.

Exit status: 0 with or without holds; 1 if the list cannot be read.)"},
      {"approve", R"(
It decides on the holds that are listed now, and waits until they are carried
out. --all includes leftovers. An approval that must wait stays in force until
a switch. JSON: done[], queued[], undone[].

Exit status: 0 if all were carried out, or are queued behind the deletion of
another object; 1 if one was not, or was passed over.)"},
      {"disown", R"(
It decides on the holds that are listed now. A disowned object counts as
failed while the hub has a source for it. JSON: done[], undone[].

Exit status: 0 if all were disowned; 1 if one was not.)"},
      {"rescue", R"(
It changes nothing. Read the output first: it has every object that the hub
lacks, also one that you meant to delete. Do not apply it with --server-side.
Standard error names what to delete there, and what cannot be rebuilt.

Exit status: 0, unless something could not be read: then 1.)"},
      {"manifests", R"(
A Namespace is printed only if the config's credential sees that it is
missing, with --hub on every hub. The mailbox, which all workers share, is
printed unless it is seen to exist. A syncSets rule gets only the Secrets that
its sets map now, or that syncSets.secrets names. Where no server answers,
resource names are derived from the kinds.

Exit status: 0, warnings or not; 2 for a bad config.)"},
      {"fleet", R"(
The kubeconfig needs a context named as each hub. A hub that is down is a
warning, and one that refuses your credential is a failure. Each command can
be run again after an interruption. With -o json, each prints ok, warnings[]
and errors[] beside its own fields.)"},
      {"fleet enroll", R"(
Run it again for a rule that needs new rights on the worker; for other changes,
see fleet update. The first run makes fleet.key. A name belongs to the cluster
that it was first given to, running or not. Labels and values that are there
stay, and a hub that lacks the record gets those of the followed hub. One
worker's failure does not stop the others.

With --hubs-only it needs no context for a worker. The folder also gets
worker.yaml, to apply there, and for systemd make-kubeconfig.sh. The name of a
worker that has reported needs its earlier files in the folder, or --replace.

With --rights-only it needs no folder, and issues no token. JSON: renewed[].

JSON: workers[], with name, ok, hubs[], follows, mayBeOffSeconds, files[]. For
one worker, also worker and the last four.

Exit status: 0 if each is enrolled on every hub that is up; 1 if not, or if a
name is another cluster's; 2 for a bad name, label or folder, a missing
context, or if workers would not trust a hub.)"},
      {"fleet update", R"(
It enrolls the workers on a new hub, and leaves a signed update for each on
every hub. An agent keeps it only if it can still follow its hub, and has the
rights that the rules need. One that is off takes it when it is back. Old
rights and accounts go once their worker has answered, so run it again for one
that did not. While fleet.key.old exists, workers with that key get the new one.

JSON: workers[], with name, changes[], serial, problem and state: planned,
left-out, sent, refused or taken.

Exit status: 0 if every worker has taken it; 1 if not, if older tokens may
still work after --rotate, or if you say no; 2 without the key, if workers
would not trust a hub, or if it must ask and has no input.)"},
      {"fleet set", R"(
--label and --value can be repeated. A value is any text, and is kept in the
record's annotation values.hubtether.io/K. It writes the standbys first and
each worker's own hub last, and asks only with --selector. If a hub is down,
run it again when that is back. JSON: workers[], with name and changes[] of
hub, kind, key, old, new, written.

Exit status: 0 if every hub that is up has it; 1 if one refuses, if no worker
is so named or labelled, or if you say no; 2 for a bad key or label, or if it
must ask and has no input.)"},
      {"fleet apply", R"(
-f can be repeated. A folder gives its .yaml, .yml and .json files, at any
depth. --stage 10% means a tenth of the workers in all, earlier stages
included, and at least one more. The same input again is the same revision, so
run it again to go on after an interruption or a promotion. With -f - it asks
on the terminal. JSON: app, rule, revision, changes[], rolledBackAs, and
stages[] of name, workers[], passed, silent[], seconds.

Exit status: 0 if every stage passed; 1 for a mistake in the manifests, also
with --dry-run, if a hub is down, if a stage did not pass, or if a later
revision took its place; 2 if it must ask and has no input.)"},
      {"fleet apps", R"(
It works while any hub answers. UP TO DATE counts the workers with the latest
revision. JSON: apps[] of name, rule, revision and workers[], each with name,
revision, wanted, state, message and silent; for one application, revisions[].

Exit status: 0 in any state; 1 if there is no such application.)"},
      {"fleet rollback", R"(
Each worker of the latest revision goes back to what it had before. Where that
differs, each group gets a revision of its own, the largest first. If a
rollback was interrupted, did not pass, or missed a hub, it goes on with that.
A hub that is down is only a warning. JSON: as for `fleet apply`.

Exit status: as for `fleet apply`; 1 also if there is nothing to go back to.)"},
      {"fleet delete", R"(
It approves the prunes, however many. Without --cascading, Namespaces, CRDs and
volumes stay held; you can run it again with it. Objects marked keep stay. A
silent worker deletes its objects when it returns. It does not wait for the
last finalizers. JSON: as for `fleet apply`.

Exit status: 0 if all workers that answer are done; 1 if one is not, if a hub
is down, or if there is no such application; 2 if it must ask and has no
input.)"},
      {"fleet status", R"(
READY FOR lists the other hubs that a worker reaches and can read, and that
lack nothing and have nothing older. EXPIRES is its first credential's end,
and SEEN the age of its report. JSON: workers[], with name, phase, active,
canFollow[], problems[], notes[], reasons[] and the rest of the report.

Exit status: 0 if all are well; 1 if a worker is silent, is not Following, has
a failed, held or unhealthy object or a rejected config, or could not follow
some hub, or if no worker is so named or labelled.)"},
      {"fleet promote", R"(
It refuses if a worker is silent or could not follow. A hub that is merely
behind is refused only for workers that still reach their Active. An unhealthy
workload is no reason. JSON: hub, promoted, workers[].

Exit status: 0 if all followed; 1 if it refuses, also with --dry-run, if one
did not follow, or if a hub that is up kept its old claim; 2 if it must ask
and has no input.)"},
      {"fleet holds", R"(
Equal holds share a row. A silent worker is shown as it last reported. JSON:
holds[], as for `hubtether holds` and each with worker, and unlisted.

Exit status: 0 with or without holds; 1 if those of a worker cannot be read.)"},
      {"fleet approve", R"(
It decides on the holds that are listed now, and waits until they are carried
out. In -n and in an object, ${worker} stands for each worker's name. A worker
that is off finds the request when it returns, unless it has expired, or there
has been a promotion. JSON: workers[] of name, state, valid, executed, message,
done[], queued[] and undone[].

Exit status: 0 if all were carried out, or are queued behind the deletion of
another object; 1 if one was not, or a worker did not answer; 2 if it must ask
and has no input.)"},
      {"fleet disown", R"(
It works as `fleet approve` does. A disowned object counts as failed while the
hub has a source for it.

Exit status: 0 if all were disowned; 1 if one was not, or a worker did not
answer; 2 if it must ask and has no input.)"},
      {"fleet pause", R"(
The time counts from now, also for a worker that is off: it finds the request
on any hub that is up now, before it changes anything. JSON: workers[] of name,
state, valid, executed and message.

Exit status: 0 if all are paused; 1 if one did not answer; 2 if it must ask and
has no input.)"},
      {"fleet resume", R"(
It also calls off a pause that a worker has yet to find. It does not lift
`paused: true` in the config. JSON: as for `fleet pause`.

Exit status: 0 if no pause is left; 1 if one is, or a worker did not answer; 2
if it must ask and has no input.)"},
      {"fleet rescue", R"(
Promote first: workers answer only the hub that they follow. A source that
reaches other workers needs two that offer it, and none that differs. --trust
can be repeated. Nothing that was handed in stays on the hub. What it deletes
is saved beside the fleet file first. JSON: answered[], losses[], savedIn, and
sources[] of source, action, workers[], restored and problem.

Exit status: 0 if nothing is left to restore; 1 if something could not be, or a
worker did not answer; 2 if it must ask and has no input.)"},
      {"fleet sync", R"(
It copies what the fleet file's rules read, and the records' labels and values.
What the Active is not known to have had is saved beside the fleet file before
it is overwritten or deleted, and so is a mass deletion. --watch leaves those
alone, and reports them. It reads the fleet file once. JSON: written, savedIn,
and sources[] of source, action, saved and problem.

Exit status: 0 if the hub is in step, or after a signal with --watch; 1 if
something is left; 2 if it must ask and has no input.)"},
      {"fleet remove", R"(
It shows what would go, and asks. A record goes only if enroll made it, or it
is a copy of such a one. JSON: worker, plan[], deleted, left[].

Exit status: 0 if nothing is left on the clusters that answer; 1 if something
is, or you say no; 2 if it must ask and has no input.)"},
  };
  const auto found = details.find(command);
  return found == details.end() ? "" : std::string(found->second.substr(1)) + "\n\n";
}

}  // namespace hubtether::cli
