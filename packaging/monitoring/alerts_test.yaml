# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one worker of two falls silent; the other loses only one instance
    interval: 1m
    input_series:
      - {series: 'hubtether_build_info{cluster="w1", instance="a"}', values: 1x5 stale}
      - {series: 'hubtether_build_info{cluster="w2", instance="a"}', values: 1x5 stale}
      - {series: 'hubtether_build_info{cluster="w2", instance="b"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 8m, alertname: HubtetherDown}
      - eval_time: 12m
        alertname: HubtetherDown
        exp_alerts:
          - exp_labels: {severity: critical, cluster: w1}
            exp_annotations:
              summary: No hubtether instance can be scraped, so the worker would miss a failover.
              runbook_url: docs/runbook.md#hubtetherdown

  - name: no agent was ever scraped
    interval: 1m
    input_series:
      - {series: 'up{job="node"}', values: 1x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: HubtetherDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No hubtether instance can be scraped, so the worker would miss a failover.
              runbook_url: docs/runbook.md#hubtetherdown

  - name: a handover is no alert; a Lease that nobody takes is
    interval: 1m
    input_series:
      - {series: 'hubtether_leader{instance="a"}', values: 1x4 0x30}
      - {series: 'hubtether_leader{instance="b"}', values: 0x5 1x9 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: HubtetherNoLeader}
      - eval_time: 22m
        alertname: HubtetherNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No instance holds the Lease, so nothing is synced.
              runbook_url: docs/runbook.md#hubtethernoleader

  - name: the state becomes unreadable
    interval: 1m
    input_series:
      - {series: 'hubtether_state_readable', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: HubtetherStateUnreadable}
      - eval_time: 16m
        alertname: HubtetherStateUnreadable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The stored state is corrupt or from a newer version, so no hub is followed.
              runbook_url: docs/runbook.md#hubtetherstateunreadable

  - name: one instance rejects its configuration
    interval: 1m
    input_series:
      - {series: 'hubtether_config_reload_success{instance="a"}', values: 1x20}
      - {series: 'hubtether_config_reload_success{instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: HubtetherConfigRejected}
      - eval_time: 16m
        alertname: HubtetherConfigRejected
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The new configuration was rejected; the agent would not start with it.
              runbook_url: docs/runbook.md#hubtetherconfigrejected

  - name: an update stays refused
    interval: 1m
    input_series:
      - {series: 'hubtether_update_refused{instance="a"}', values: 0 1 1 0x6 1x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: HubtetherUpdateRefused}
      - eval_time: 16m
        alertname: HubtetherUpdateRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The worker refuses an update, and goes on with its earlier configuration.
              runbook_url: docs/runbook.md#hubtetherupdaterefused

  - name: the search during a failover is no alert; a long one is
    interval: 1m
    input_series:
      - {series: 'hubtether_phase{phase="Searching"}', values: 0 1 1 0x6 1x10}
      - {series: 'hubtether_phase{phase="Following"}', values: 1 0 0 1x6 0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: HubtetherSearching}
      - {eval_time: 9m, alertname: HubtetherSearching}
      - eval_time: 16m
        alertname: HubtetherSearching
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No hub can be followed, so the worker receives no changes.
              runbook_url: docs/runbook.md#hubtethersearching

  - name: two hubs keep claiming
    interval: 1m
    input_series:
      - {series: 'hubtether_split_brain', values: 0x9 1x10}
    alert_rule_test:
      - {eval_time: 12m, alertname: HubtetherSplitBrain}
      - eval_time: 16m
        alertname: HubtetherSplitBrain
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than one hub claims to be Active.
              runbook_url: docs/runbook.md#hubtethersplitbrain

  - name: three switches are notices; a fourth is flapping
    interval: 1m
    input_series:
      - {series: 'hubtether_switches_total', values: 0x29 1x9 2x9 3x9 4x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: HubtetherSwitched}
      - eval_time: 31m
        alertname: HubtetherSwitched
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: The worker switched to another hub.
              runbook_url: docs/runbook.md#hubtetherswitched
      - {eval_time: 59m, alertname: HubtetherFlapping}
      - eval_time: 61m
        alertname: HubtetherFlapping
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The worker switched hubs four times or more within an hour.
              runbook_url: docs/runbook.md#hubtetherflapping
      - {eval_time: 90m, alertname: HubtetherSwitched}

  - name: a pin is left on
    interval: 1m
    input_series:
      - {series: 'hubtether_pinned', values: 1x130}
    alert_rule_test:
      - {eval_time: 61m, alertname: HubtetherPinned}
      - eval_time: 121m
        alertname: HubtetherPinned
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A pin has overridden the election for two hours.
              runbook_url: docs/runbook.md#hubtetherpinned

  - name: a freeze does not lift
    interval: 1m
    input_series:
      - {series: 'hubtether_freeze_age_seconds', values: 0+60x40}
      - {series: 'hubtether_paused', values: 0x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: HubtetherFrozenTooLong}
      - eval_time: 35m
        alertname: HubtetherFrozenTooLong
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Sync has been frozen for 35m 0s.
              runbook_url: docs/runbook.md#hubtetherfrozentoolong

  - name: a pause alerts only once it seems forgotten, and not as a stuck freeze or a bad standby
    interval: 1m
    input_series:
      - {series: 'hubtether_paused', values: 1x130}
      - {series: 'hubtether_freeze_age_seconds', values: 0+60x130}
      - {series: 'hubtether_standby_changes{hub="hub-b"}', values: 5x130}
      - {series: 'hubtether_standby_rollbacks{hub="hub-b"}', values: 0x130}
      - {series: 'hubtether_standby_prunes{hub="hub-b"}', values: 2x130}
    alert_rule_test:
      - {eval_time: 61m, alertname: HubtetherPaused}
      - {eval_time: 61m, alertname: HubtetherFrozenTooLong}
      - {eval_time: 61m, alertname: HubtetherStandbyBehind}
      - {eval_time: 61m, alertname: HubtetherStandbyDiverged}
      - eval_time: 121m
        alertname: HubtetherPaused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The worker has been paused for two hours, and receives no changes.
              runbook_url: docs/runbook.md#hubtetherpaused

  - name: the first abort of a relocation counts, and so does the second
    interval: 1m
    input_series:
      - {series: 'hubtether_relocations_aborted_total{cluster_relocate="move", reason="no_match"}', values: _x20 1x29 2x10}
    alert_rule_test:
      - eval_time: 22m
        alertname: HubtetherRelocationAborted
        exp_alerts:
          - exp_labels: {severity: info, cluster_relocate: move, reason: no_match}
            exp_annotations:
              summary: Relocation move was aborted (no_match).
              runbook_url: docs/runbook.md#hubtetherrelocationaborted
      - {eval_time: 45m, alertname: HubtetherRelocationAborted}
      - eval_time: 52m
        alertname: HubtetherRelocationAborted
        exp_alerts:
          - exp_labels: {severity: info, cluster_relocate: move, reason: no_match}
            exp_annotations:
              summary: Relocation move was aborted (no_match).
              runbook_url: docs/runbook.md#hubtetherrelocationaborted

  - name: a standby stays unusable while the cause changes
    interval: 1m
    input_series:
      - {series: 'hubtether_hub_verdict{hub="hub-a", verdict="Active"}', values: 1x15}
      - {series: 'hubtether_hub_verdict{hub="hub-a", verdict="Unreachable"}', values: 0x15}
      - {series: 'hubtether_hub_verdict{hub="hub-b", verdict="Unreachable"}', values: 1x5 0x9}
      - {series: 'hubtether_hub_verdict{hub="hub-b", verdict="Unauthorized"}', values: 0x5 1x9}
    alert_rule_test:
      - {eval_time: 9m, alertname: HubtetherHubUnusable}
      - eval_time: 11m
        alertname: HubtetherHubUnusable
        exp_alerts:
          - exp_labels: {severity: warning, hub: hub-b}
            exp_annotations:
              summary: The worker would be unable to follow hub-b.
              runbook_url: docs/runbook.md#hubtetherhubunusable

  - name: the standby has no record
    interval: 1m
    input_series:
      - {series: 'hubtether_hub_verdict{hub="hub-a", verdict="NoRecord"}', values: 0x40}
      - {series: 'hubtether_hub_verdict{hub="hub-b", verdict="NoRecord"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: HubtetherRecordMissing}
      - eval_time: 31m
        alertname: HubtetherRecordMissing
        exp_alerts:
          - exp_labels: {severity: info, hub: hub-b}
            exp_annotations:
              summary: hub-b has no record of this worker.
              runbook_url: docs/runbook.md#hubtetherrecordmissing

  - name: mirror lag is no alert; a stuck mirror is, across a handover
    interval: 1m
    input_series:
      - {series: 'hubtether_standby_changes{hub="hub-b", instance="a"}', values: 2 2 0x7 7x9 stale}
      - {series: 'hubtether_standby_changes{hub="hub-b", instance="b"}', values: _x20 7x10}
    alert_rule_test:
      - {eval_time: 20m, alertname: HubtetherStandbyDiverged}
      - eval_time: 26m
        alertname: HubtetherStandbyDiverged
        exp_alerts:
          - exp_labels: {severity: warning, hub: hub-b}
            exp_annotations:
              summary: A failover to hub-b would change 7 objects.
              runbook_url: docs/runbook.md#hubtetherstandbydiverged

  - name: a standby that catches up is no alert; one that stays behind is, in either way
    interval: 1m
    input_series:
      - {series: 'hubtether_paused', values: 0x25}
      - {series: 'hubtether_standby_rollbacks{hub="hub-b"}', values: 2 2 0x7 3x5 0x9}
      - {series: 'hubtether_standby_prunes{hub="hub-b"}', values: 0 1 0x7 0x5 4x9}
      - {series: 'hubtether_standby_rollbacks{hub="hub-c"}', values: 0x25}
      - {series: 'hubtether_standby_prunes{hub="hub-c"}', values: 0x25}
    alert_rule_test:
      - {eval_time: 11m, alertname: HubtetherStandbyBehind}
      - {eval_time: 19m, alertname: HubtetherStandbyBehind}
      - eval_time: 21m
        alertname: HubtetherStandbyBehind
        exp_alerts:
          - exp_labels: {severity: warning, hub: hub-b}
            exp_annotations:
              summary: hub-b has missed changes to 4 objects, which a failover would leave held.
              runbook_url: docs/runbook.md#hubtetherstandbybehind

  - name: of the credentials for hubs and for the worker, only those that are not rotated, renewed or long-lived
    interval: 1m
    input_series:
      - {series: 'hubtether_credential_expiry_timestamp_seconds{hub="rotated"}', values: 3600+60x1500}
      - {series: 'hubtether_credential_expiry_timestamp_seconds{hub="next-year"}', values: 31536000x1500}
      - {series: 'hubtether_credential_expiry_timestamp_seconds{hub="next-week"}', values: 604800x1500}
      - {series: 'hubtether_credential_expiry_timestamp_seconds{hub="renewing"}', values: 604800x1500}
      - {series: 'hubtether_credential_renews{hub="renewing"}', values: 1x1500}
      - {series: 'hubtether_credential_renewal_failing{hub="renewing"}', values: 0x1500}
      - {series: 'hubtether_credential_expiry_timestamp_seconds{hub="failing"}', values: 604800x1500}
      - {series: 'hubtether_credential_renews{hub="failing"}', values: 1x1500}
      - {series: 'hubtether_credential_renewal_failing{hub="failing"}', values: 1x1500}
      - {series: 'hubtether_credential_expiry_timestamp_seconds{hub="manual"}', values: 604800x1500}
      - {series: 'hubtether_credential_renews{hub="manual"}', values: 0x1500}
      - {series: 'hubtether_credential_renewal_failing{hub="manual"}', values: 0x1500}
      - {series: 'hubtether_worker_credential_expiry_timestamp_seconds{instance="renewing"}', values: 604800x1500}
      - {series: 'hubtether_worker_credential_renews{instance="renewing"}', values: 1x1500}
      - {series: 'hubtether_worker_credential_renewal_failing{instance="renewing"}', values: 0x1500}
      - {series: 'hubtether_worker_credential_expiry_timestamp_seconds{instance="failing"}', values: 604800x1500}
      - {series: 'hubtether_worker_credential_renews{instance="failing"}', values: 1x1500}
      - {series: 'hubtether_worker_credential_renewal_failing{instance="failing"}', values: 1x1500}
      - {series: 'hubtether_worker_credential_expiry_timestamp_seconds{instance="manual"}', values: 604800x1500}
      - {series: 'hubtether_worker_credential_renews{instance="manual"}', values: 0x1500}
      - {series: 'hubtether_worker_credential_renewal_failing{instance="manual"}', values: 0x1500}
      - {series: 'hubtether_worker_credential_expiry_timestamp_seconds{instance="rotated"}', values: 3600+60x1500}
      - {series: 'hubtether_worker_credential_renews{instance="rotated"}', values: 0x1500}
      - {series: 'hubtether_worker_credential_renewal_failing{instance="rotated"}', values: 0x1500}
      - {series: 'hubtether_worker_credential_expiry_timestamp_seconds{instance="next-year"}', values: 31536000x1500}
      - {series: 'hubtether_worker_credential_renews{instance="next-year"}', values: 0x1500}
      - {series: 'hubtether_worker_credential_renewal_failing{instance="next-year"}', values: 0x1500}
    alert_rule_test:
      - {eval_time: 2h, alertname: HubtetherCredentialExpiring}
      - eval_time: 25h
        alertname: HubtetherCredentialExpiring
        exp_alerts:
          - exp_labels: {severity: warning, hub: next-week}
            exp_annotations:
              summary: The credential for next-week expires within 14 days.
              runbook_url: docs/runbook.md#hubtethercredentialexpiring
          - exp_labels: {severity: warning, hub: failing}
            exp_annotations:
              summary: The credential for failing expires within 14 days.
              runbook_url: docs/runbook.md#hubtethercredentialexpiring
          - exp_labels: {severity: warning, hub: manual}
            exp_annotations:
              summary: The credential for manual expires within 14 days.
              runbook_url: docs/runbook.md#hubtethercredentialexpiring
      - {eval_time: 2h, alertname: HubtetherWorkerCredentialExpiring}
      - eval_time: 25h
        alertname: HubtetherWorkerCredentialExpiring
        exp_alerts:
          - exp_labels: {severity: warning, instance: failing}
            exp_annotations:
              summary: The credential of failing for the worker expires within 14 days.
              runbook_url: docs/runbook.md#hubtetherworkercredentialexpiring
          - exp_labels: {severity: warning, instance: manual}
            exp_annotations:
              summary: The credential of manual for the worker expires within 14 days.
              runbook_url: docs/runbook.md#hubtetherworkercredentialexpiring

  - name: a renewal that works at a later try is no alert; one that keeps failing is, across a handover
    interval: 1m
    input_series:
      - {series: 'hubtether_credential_renewal_failing{hub="hub-a", instance="a"}', values: 1x3 0x1 stale}
      - {series: 'hubtether_credential_renewal_failing{hub="hub-b", instance="a"}', values: 1x5 stale}
      - {series: 'hubtether_credential_renewal_failing{hub="hub-a", instance="b"}', values: _x6 0x9}
      - {series: 'hubtether_credential_renewal_failing{hub="hub-b", instance="b"}', values: _x6 1x9}
      - {series: 'hubtether_worker_credential_renewal_failing{instance="a"}', values: 1x3 0x11}
      - {series: 'hubtether_worker_credential_renewal_failing{instance="b"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: HubtetherRenewalFailing}
      - eval_time: 11m
        alertname: HubtetherRenewalFailing
        exp_alerts:
          - exp_labels: {severity: warning, hub: hub-b}
            exp_annotations:
              summary: The token for hub-b cannot be renewed.
              runbook_url: docs/runbook.md#hubtetherrenewalfailing
      - {eval_time: 9m, alertname: HubtetherWorkerRenewalFailing}
      - eval_time: 11m
        alertname: HubtetherWorkerRenewalFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: b cannot renew its token for the worker.
              runbook_url: docs/runbook.md#hubtetherworkerrenewalfailing

  - name: a hub refuses the report; one that is down is another alert's
    interval: 1m
    input_series:
      - {series: 'hubtether_report_failing{hub="fine"}', values: 0x20}
      - {series: 'hubtether_report_failing{hub="refusing"}', values: 1x20}
      - {series: 'hubtether_hub_verdict{hub="refusing", verdict="Unreachable"}', values: 0x20}
      - {series: 'hubtether_report_failing{hub="down"}', values: 1x20}
      - {series: 'hubtether_hub_verdict{hub="down", verdict="Unreachable"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: HubtetherReportFailing}
      - eval_time: 16m
        alertname: HubtetherReportFailing
        exp_alerts:
          - exp_labels: {severity: warning, hub: refusing}
            exp_annotations:
              summary: The worker cannot write its report on refusing.
              runbook_url: docs/runbook.md#hubtetherreportfailing

  - name: one CA of two runs out
    interval: 1m
    input_series:
      - {series: 'hubtether_ca_expiry_timestamp_seconds{hub="next-year"}', values: 31536000x20}
      - {series: 'hubtether_ca_expiry_timestamp_seconds{hub="next-week"}', values: 604800x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: HubtetherCAExpiring}
      - eval_time: 16m
        alertname: HubtetherCAExpiring
        exp_alerts:
          - exp_labels: {severity: warning, hub: next-week}
            exp_annotations:
              summary: The CA of next-week expires within 30 days.
              runbook_url: docs/runbook.md#hubtethercaexpiring

  - name: a rule stalls; one with failing objects, or on a frozen worker, is another alert's
    interval: 1m
    input_series:
      - {series: 'hubtether_phase{cluster="w1", phase="Following"}', values: 1x20}
      - {series: 'hubtether_objects{cluster="w1", rule="fine", state="failed"}', values: 0x20}
      - {series: 'hubtether_last_sync_timestamp_seconds{cluster="w1", rule="fine"}', values: 0+60x20}
      - {series: 'hubtether_objects{cluster="w1", rule="stuck", state="failed"}', values: 0x20}
      - {series: 'hubtether_last_sync_timestamp_seconds{cluster="w1", rule="stuck"}', values: 60x20}
      - {series: 'hubtether_objects{cluster="w1", rule="failing", state="failed"}', values: 1x20}
      - {series: 'hubtether_phase{cluster="w2", phase="Following"}', values: 0x20}
      - {series: 'hubtether_objects{cluster="w2", rule="frozen", state="failed"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: HubtetherSyncStalled}
      - eval_time: 18m
        alertname: HubtetherSyncStalled
        exp_alerts:
          - exp_labels: {severity: warning, cluster: w1, rule: stuck}
            exp_annotations:
              summary: Rule stuck is not in sync, although a hub is followed.
              runbook_url: docs/runbook.md#hubtethersyncstalled

  - name: a rule never gets in sync
    interval: 1m
    input_series:
      - {series: 'hubtether_phase{cluster="w1", phase="Following"}', values: 1x20}
      - {series: 'hubtether_objects{cluster="w1", rule="config", state="failed"}', values: 0x20}
    alert_rule_test:
      - eval_time: 11m
        alertname: HubtetherSyncStalled
        exp_alerts:
          - exp_labels: {severity: warning, cluster: w1, rule: config}
            exp_annotations:
              summary: Rule config is not in sync, although a hub is followed.
              runbook_url: docs/runbook.md#hubtethersyncstalled

  - name: objects keep failing
    interval: 1m
    input_series:
      - {series: 'hubtether_objects{rule="config", state="synced"}', values: 40x15}
      - {series: 'hubtether_objects{rule="config", state="failed"}', values: 2x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: HubtetherObjectsFailing}
      - eval_time: 11m
        alertname: HubtetherObjectsFailing
        exp_alerts:
          - exp_labels: {severity: warning, rule: config}
            exp_annotations:
              summary: 2 objects of rule config cannot be applied.
              runbook_url: docs/runbook.md#hubtetherobjectsfailing

  - name: a timed hold alerts at the first sample that shows it, and until it ends
    interval: 1m
    input_series:
      - {series: 'hubtether_objects{rule="config", state="held"}', values: 0x4 3x19 0x5}
      - {series: 'hubtether_timed_holds{rule="config"}', values: 0x4 3x19 0x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: HubtetherTimedHold}
      - eval_time: 5m
        alertname: HubtetherTimedHold
        exp_alerts:
          - exp_labels: {severity: critical, rule: config}
            exp_annotations:
              summary: 3 objects of rule config will be deleted or rolled back when their hold ends.
              runbook_url: docs/runbook.md#hubtethertimedhold
      - {eval_time: 24m, alertname: HubtetherPruneHeld}
      - {eval_time: 25m, alertname: HubtetherTimedHold}

  - name: holds that need approval are counted without the timed ones
    interval: 1m
    input_series:
      - {series: 'hubtether_objects{rule="config", state="held"}', values: 33x20}
      - {series: 'hubtether_timed_holds{rule="config"}', values: 3x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: HubtetherPruneHeld}
      - eval_time: 16m
        alertname: HubtetherPruneHeld
        exp_alerts:
          - exp_labels: {severity: warning, rule: config}
            exp_annotations:
              summary: >-
                The deletion or rollback of 30 objects of rule config is held
                until the hub has their content or you decide.
              runbook_url: docs/runbook.md#hubtetherpruneheld

  - name: a held rollback has no timer, so it warns until it ends and does not page
    interval: 1m
    input_series:
      - {series: 'hubtether_objects{rule="config", state="held"}', values: 2x120 0x5}
      - {series: 'hubtether_rollback_holds{rule="config"}', values: 2x120 0x5}
      - {series: 'hubtether_timed_holds{rule="config"}', values: 0x126}
    alert_rule_test:
      - {eval_time: 2h, alertname: HubtetherTimedHold}
      - eval_time: 2h
        alertname: HubtetherPruneHeld
        exp_alerts:
          - exp_labels: {severity: warning, rule: config}
            exp_annotations:
              summary: >-
                The deletion or rollback of 2 objects of rule config is held
                until the hub has their content or you decide.
              runbook_url: docs/runbook.md#hubtetherpruneheld
      - {eval_time: 2h2m, alertname: HubtetherPruneHeld}

  - name: a removed rule leaves its objects behind
    interval: 1m
    input_series:
      - {series: 'hubtether_leftover_objects', values: 0x4 6x70}
    alert_rule_test:
      - {eval_time: 60m, alertname: HubtetherObjectsLeftOver}
      - eval_time: 66m
        alertname: HubtetherObjectsLeftOver
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: 6 objects belong to no rule any more, and are no longer updated.
              runbook_url: docs/runbook.md#hubtetherobjectsleftover

  - name: one rollout ends and another is stuck
    interval: 1m
    input_series:
      - {series: 'hubtether_unhealthy_objects{rule="rolling"}', values: 1x10 0x10}
      - {series: 'hubtether_unhealthy_objects{rule="apps"}', values: 2x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: HubtetherObjectsUnhealthy}
      - eval_time: 16m
        alertname: HubtetherObjectsUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, rule: apps}
            exp_annotations:
              summary: 2 objects of rule apps are in sync, but not ready.
              runbook_url: docs/runbook.md#hubtetherobjectsunhealthy

  - name: a fight goes on
    interval: 1m
    input_series:
      - {series: 'hubtether_fights{rule="calm"}', values: 0x15}
      - {series: 'hubtether_fights{rule="config"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: HubtetherFight}
      - eval_time: 11m
        alertname: HubtetherFight
        exp_alerts:
          - exp_labels: {severity: warning, rule: config}
            exp_annotations:
              summary: Another writer keeps changing objects of rule config.
              runbook_url: docs/runbook.md#hubtetherfight

  - name: one worker cannot store what it keeps, and another fails only briefly
    interval: 1m
    input_series:
      - {series: 'hubtether_kept_sources_stored{cluster="w1"}', values: 0x15}
      - {series: 'hubtether_kept_sources_stored{cluster="w2"}', values: 0x3 1x11}
    alert_rule_test:
      - {eval_time: 9m, alertname: HubtetherKeptSourcesNotStored}
      - eval_time: 11m
        alertname: HubtetherKeptSourcesNotStored
        exp_alerts:
          - exp_labels: {severity: warning, cluster: w1}
            exp_annotations:
              summary: The worker keeps sources that a standby lacks, and a restart would lose some of them.
              runbook_url: docs/runbook.md#hubtetherkeptsourcesnotstored

  - name: the sync service loses one instance and then the other, where no agent is scraped
    interval: 1m
    input_series:
      - {series: 'hubtether_standby_hub_readable{job="sync", instance="a", hub="hub-a"}', values: 1x2 stale}
      - {series: 'hubtether_standby_hub_readable{job="sync", instance="b", hub="hub-a"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 10m, alertname: HubtetherDown}
      - {eval_time: 20m, alertname: HubtetherDown}
      - {eval_time: 14m, alertname: HubtetherFleetSyncDown}
      - eval_time: 17m
        alertname: HubtetherFleetSyncDown
        exp_alerts:
          - exp_labels: {severity: warning, job: sync}
            exp_annotations:
              summary: No instance of the sync service can be scraped, so the standbys may fall behind.
              runbook_url: docs/runbook.md#hubtetherfleetsyncdown

  - name: the sync service does not stand in for an agent of the same job
    interval: 1m
    input_series:
      - {series: 'hubtether_build_info{job="hubtether", instance="a"}', values: 1x5 stale}
      - {series: 'hubtether_standby_hub_readable{job="hubtether", instance="b", hub="hub-a"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 12m, alertname: HubtetherFleetSyncDown}
      - eval_time: 12m
        alertname: HubtetherDown
        exp_alerts:
          - exp_labels: {severity: critical, job: hubtether}
            exp_annotations:
              summary: No hubtether instance can be scraped, so the worker would miss a failover.
              runbook_url: docs/runbook.md#hubtetherdown

  - name: a fleet has no sync service
    interval: 1m
    input_series:
      - {series: 'hubtether_build_info', values: 1x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: HubtetherFleetSyncDown}

  - name: one instance of the sync service cannot read a hub, whose lag is then no news
    interval: 1m
    input_series:
      - {series: 'hubtether_standby_hub_readable{instance="a", hub="hub-a"}', values: 0 1x14}
      - {series: 'hubtether_standby_hub_readable{instance="a", hub="hub-b"}', values: 0x15}
      - {series: 'hubtether_standby_hub_readable{instance="b", hub="hub-b"}', values: 1x15}
      - {series: 'hubtether_standby_lag_seconds{instance="a", hub="hub-b"}', values: 0+60x15}
      - {series: 'hubtether_standby_lag_seconds{instance="b", hub="hub-b"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 11m, alertname: HubtetherStandbyLagging}
      - {eval_time: 9m, alertname: HubtetherFleetSyncHubUnreadable}
      - eval_time: 11m
        alertname: HubtetherFleetSyncHubUnreadable
        exp_alerts:
          - exp_labels: {severity: warning, hub: hub-b}
            exp_annotations:
              summary: An instance of the sync service cannot read hub-b, and copies nothing to or from it.
              runbook_url: docs/runbook.md#hubtetherfleetsynchubunreadable

  - name: one standby lags, and another is only busy
    interval: 1m
    input_series:
      - {series: 'hubtether_standby_hub_readable{hub="hub-b"}', values: 1x15}
      - {series: 'hubtether_standby_sources{hub="hub-b", state="failed"}', values: 0x15}
      - {series: 'hubtether_standby_sources{hub="hub-b", state="pending"}', values: 1x15}
      - {series: 'hubtether_standby_lag_seconds{hub="hub-b"}', values: 0+60x15}
      - {series: 'hubtether_standby_lag_seconds{hub="hub-c"}', values: 20x15}
    alert_rule_test:
      - {eval_time: 6m, alertname: HubtetherStandbyLagging}
      - eval_time: 8m
        alertname: HubtetherStandbyLagging
        exp_alerts:
          - exp_labels: {severity: warning, hub: hub-b}
            exp_annotations:
              summary: A change has waited 8m 0s to be copied to hub-b.
              runbook_url: docs/runbook.md#hubtetherstandbylagging

  - name: a standby refuses some sources, and both instances say so
    interval: 1m
    input_series:
      - {series: 'hubtether_standby_sources{instance="a", hub="hub-b", state="failed"}', values: 2x15}
      - {series: 'hubtether_standby_sources{instance="b", hub="hub-b", state="failed"}', values: 2x15}
      - {series: 'hubtether_standby_sources{instance="a", hub="hub-b", state="in_step"}', values: 90x15}
      - {series: 'hubtether_standby_lag_seconds{instance="a", hub="hub-b"}', values: 0+60x15}
    alert_rule_test:
      - {eval_time: 12m, alertname: HubtetherStandbyLagging}
      - {eval_time: 4m, alertname: HubtetherStandbySourcesFailing}
      - eval_time: 6m
        alertname: HubtetherStandbySourcesFailing
        exp_alerts:
          - exp_labels: {severity: warning, hub: hub-b}
            exp_annotations:
              summary: 2 sources cannot be copied to hub-b.
              runbook_url: docs/runbook.md#hubtetherstandbysourcesfailing

  - name: sources are left alone on one standby, and during a rollout on another
    interval: 1m
    input_series:
      - {series: 'hubtether_standby_sources{hub="hub-b", state="left_alone"}', values: 3x20}
      - {series: 'hubtether_standby_sources{hub="hub-c", state="left_alone"}', values: 1x2 0x17}
      - {series: 'hubtether_standby_sources{hub="hub-c", state="in_step"}', values: 90x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: HubtetherStandbySourcesLeftAlone}
      - eval_time: 16m
        alertname: HubtetherStandbySourcesLeftAlone
        exp_alerts:
          - exp_labels: {severity: warning, hub: hub-b}
            exp_annotations:
              summary: 3 sources on hub-b differ from the Active's, and are left for you to decide.
              runbook_url: docs/runbook.md#hubtetherstandbysourcesleftalone
