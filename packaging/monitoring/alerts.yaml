# Prometheus alert rules for hubtether.
#
# Instances with the same cluster, namespace and job labels count as one worker.
# Aggregating by those keeps an alert steady while the Lease moves between instances.
groups:
  - name: hubtether-agent
    rules:
      # A Prometheus that knows only the sync service has no agent to miss.
      - alert: HubtetherDown
        expr: |
          (
            group by (cluster, namespace, job) (max_over_time(hubtether_build_info[1d]))
            unless group by (cluster, namespace, job) (hubtether_build_info)
          )
          or (absent_over_time(hubtether_build_info[1d]) unless on () max_over_time(hubtether_standby_hub_readable[1d]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No hubtether instance can be scraped, so the worker would miss a failover.
          runbook_url: docs/runbook.md#hubtetherdown

      - alert: HubtetherNoLeader
        expr: max by (cluster, namespace, job) (hubtether_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No instance holds the Lease, so nothing is synced.
          runbook_url: docs/runbook.md#hubtethernoleader

      - alert: HubtetherStateUnreadable
        expr: min by (cluster, namespace, job) (hubtether_state_readable) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The stored state is corrupt or from a newer version, so no hub is followed.
          runbook_url: docs/runbook.md#hubtetherstateunreadable

      - alert: HubtetherConfigRejected
        expr: min by (cluster, namespace, job) (hubtether_config_reload_success) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The new configuration was rejected; the agent would not start with it.
          runbook_url: docs/runbook.md#hubtetherconfigrejected

      - alert: HubtetherUpdateRefused
        expr: max by (cluster, namespace, job) (hubtether_update_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The worker refuses an update, and goes on with its earlier configuration.
          runbook_url: docs/runbook.md#hubtetherupdaterefused

      # Each instance has a credential of its own for the worker, so these two name the instance.
      - alert: HubtetherWorkerCredentialExpiring
        expr: |
          (
            max by (cluster, namespace, job, instance) (hubtether_worker_credential_expiry_timestamp_seconds)
            == max by (cluster, namespace, job, instance) (hubtether_worker_credential_expiry_timestamp_seconds offset 1d)
          ) - time() < 14 * 86400
          unless on (cluster, namespace, job, instance)
            (hubtether_worker_credential_renews == 1 unless hubtether_worker_credential_renewal_failing == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The credential of {{ $labels.instance }} for the worker expires within 14 days.
          runbook_url: docs/runbook.md#hubtetherworkercredentialexpiring

      - alert: HubtetherWorkerRenewalFailing
        expr: max by (cluster, namespace, job, instance) (hubtether_worker_credential_renewal_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot renew its token for the worker."
          runbook_url: docs/runbook.md#hubtetherworkerrenewalfailing

  - name: hubtether-election
    rules:
      - alert: HubtetherSearching
        expr: max by (cluster, namespace, job) (hubtether_phase{phase="Searching"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No hub can be followed, so the worker receives no changes.
          runbook_url: docs/runbook.md#hubtethersearching

      - alert: HubtetherSplitBrain
        expr: max by (cluster, namespace, job) (hubtether_split_brain) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than one hub claims to be Active.
          runbook_url: docs/runbook.md#hubtethersplitbrain

      - alert: HubtetherSwitched
        expr: sum by (cluster, namespace, job) (increase(hubtether_switches_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: The worker switched to another hub.
          runbook_url: docs/runbook.md#hubtetherswitched

      # A failover and its failback are two switches; increase() extrapolates a little beyond that.
      - alert: HubtetherFlapping
        expr: sum by (cluster, namespace, job) (increase(hubtether_switches_total[1h])) > 3.5
        labels: {severity: warning}
        annotations:
          summary: The worker switched hubs four times or more within an hour.
          runbook_url: docs/runbook.md#hubtetherflapping

      - alert: HubtetherPinned
        expr: max by (cluster, namespace, job) (hubtether_pinned) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: A pin has overridden the election for two hours.
          runbook_url: docs/runbook.md#hubtetherpinned

      - alert: HubtetherPaused
        expr: max by (cluster, namespace, job) (hubtether_paused) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The worker has been paused for two hours, and receives no changes.
          runbook_url: docs/runbook.md#hubtetherpaused

      # A pause is a freeze too, but a deliberate one.
      - alert: HubtetherFrozenTooLong
        expr: |
          max by (cluster, namespace, job) (hubtether_freeze_age_seconds) > 30 * 60
          unless on (cluster, namespace, job) hubtether_paused == 1
        labels: {severity: warning}
        annotations:
          summary: Sync has been frozen for {{ $value | humanizeDuration }}.
          runbook_url: docs/runbook.md#hubtetherfrozentoolong

      # A relocation's series starts at 1, which increase() alone would miss.
      - alert: HubtetherRelocationAborted
        expr: |
          group by (cluster, namespace, job, cluster_relocate, reason) (
            increase(hubtether_relocations_aborted_total[15m]) > 0
            or (hubtether_relocations_aborted_total > 0 unless hubtether_relocations_aborted_total offset 15m)
          )
        labels: {severity: info}
        annotations:
          summary: Relocation {{ $labels.cluster_relocate }} was aborted ({{ $labels.reason }}).
          runbook_url: docs/runbook.md#hubtetherrelocationaborted

  - name: hubtether-failover-readiness
    rules:
      - alert: HubtetherHubUnusable
        expr: |
          max by (cluster, namespace, job, hub) (
            hubtether_hub_verdict{verdict=~"Unreachable|CertVerificationFailed|Unauthorized|IdentityMismatch"}
          ) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The worker would be unable to follow {{ $labels.hub }}.
          runbook_url: docs/runbook.md#hubtetherhubunusable

      # Only a notice: the destination of a relocation has no record until the move.
      - alert: HubtetherRecordMissing
        expr: max by (cluster, namespace, job, hub) (hubtether_hub_verdict{verdict="NoRecord"}) == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.hub }} has no record of this worker."
          runbook_url: docs/runbook.md#hubtetherrecordmissing

      # These two compare the standby with the worker. A paused worker is itself behind, so they would mislead.
      - alert: HubtetherStandbyBehind
        expr: |
          max by (cluster, namespace, job, hub) (hubtether_standby_rollbacks + hubtether_standby_prunes) > 0
          unless on (cluster, namespace, job) hubtether_paused == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hub }} has missed changes to {{ $value }} objects, which a failover would leave held."
          runbook_url: docs/runbook.md#hubtetherstandbybehind

      - alert: HubtetherStandbyDiverged
        expr: |
          max by (cluster, namespace, job, hub) (hubtether_standby_changes) > 0
          unless on (cluster, namespace, job) hubtether_paused == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A failover to {{ $labels.hub }} would change {{ $value }} objects.
          runbook_url: docs/runbook.md#hubtetherstandbydiverged

      - alert: HubtetherKeptSourcesNotStored
        expr: min by (cluster, namespace, job) (hubtether_kept_sources_stored) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The worker keeps sources that a standby lacks, and a restart would lose some of them.
          runbook_url: docs/runbook.md#hubtetherkeptsourcesnotstored

      # A short-lived credential is always about to expire. One that is the same as a day ago is not being rotated,
      # unless it renews itself and that is not due yet.
      - alert: HubtetherCredentialExpiring
        expr: |
          (
            max by (cluster, namespace, job, hub) (hubtether_credential_expiry_timestamp_seconds)
            == max by (cluster, namespace, job, hub) (hubtether_credential_expiry_timestamp_seconds offset 1d)
          ) - time() < 14 * 86400
          unless on (cluster, namespace, job, hub)
            (hubtether_credential_renews == 1 unless hubtether_credential_renewal_failing == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The credential for {{ $labels.hub }} expires within 14 days.
          runbook_url: docs/runbook.md#hubtethercredentialexpiring

      - alert: HubtetherRenewalFailing
        expr: max by (cluster, namespace, job, hub) (hubtether_credential_renewal_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The token for {{ $labels.hub }} cannot be renewed.
          runbook_url: docs/runbook.md#hubtetherrenewalfailing

      # A hub that cannot be read at all has its own alert.
      - alert: HubtetherReportFailing
        expr: |
          max by (cluster, namespace, job, hub) (hubtether_report_failing) == 1
          unless on (cluster, namespace, job, hub)
            hubtether_hub_verdict{verdict=~"Unreachable|CertVerificationFailed|Unauthorized"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The worker cannot write its report on {{ $labels.hub }}.
          runbook_url: docs/runbook.md#hubtetherreportfailing

      - alert: HubtetherCAExpiring
        expr: max by (cluster, namespace, job, hub) (hubtether_ca_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The CA of {{ $labels.hub }} expires within 30 days.
          runbook_url: docs/runbook.md#hubtethercaexpiring

  - name: hubtether-sync
    rules:
      # A rule that has never been in sync has no timestamp. Failing objects have their own alert.
      - alert: HubtetherSyncStalled
        expr: |
          max by (cluster, namespace, job, rule) (hubtether_objects{state="failed"}) == 0
          unless on (cluster, namespace, job, rule) time() - hubtether_last_sync_timestamp_seconds < 5 * 60
          and on (cluster, namespace, job) hubtether_phase{phase="Following"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Rule {{ $labels.rule }} is not in sync, although a hub is followed.
          runbook_url: docs/runbook.md#hubtethersyncstalled

      - alert: HubtetherObjectsFailing
        expr: max by (cluster, namespace, job, rule) (hubtether_objects{state="failed"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects of rule {{ $labels.rule }} cannot be applied."
          runbook_url: docs/runbook.md#hubtetherobjectsfailing

      # Waits longer than a Deployment's default progress deadline, so that a rollout does not fire it.
      - alert: HubtetherObjectsUnhealthy
        expr: max by (cluster, namespace, job, rule) (hubtether_unhealthy_objects) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects of rule {{ $labels.rule }} are in sync, but not ready."
          runbook_url: docs/runbook.md#hubtetherobjectsunhealthy

      - alert: HubtetherFight
        expr: max by (cluster, namespace, job, rule) (hubtether_fights) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Another writer keeps changing objects of rule {{ $labels.rule }}.
          runbook_url: docs/runbook.md#hubtetherfight

  # With a scrape every 30 s, this interval has a timed hold alert within a minute.
  - name: hubtether-holds
    interval: 15s
    rules:
      # It has no `for`: the timer is already running.
      - alert: HubtetherTimedHold
        expr: max by (cluster, namespace, job, rule) (hubtether_timed_holds) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} objects of rule {{ $labels.rule }} will be deleted or rolled back when their hold ends."
          runbook_url: docs/runbook.md#hubtethertimedhold

      # Holds that no timer ends, of deletions and of rollbacks. Nothing is lost while they wait, so this is no page.
      - alert: HubtetherPruneHeld
        expr: |
          max by (cluster, namespace, job, rule) (hubtether_objects{state="held"})
          - max by (cluster, namespace, job, rule) (hubtether_timed_holds) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The deletion or rollback of {{ $value }} objects of rule {{ $labels.rule }} is held
            until the hub has their content or you decide.
          runbook_url: docs/runbook.md#hubtetherpruneheld

      # Only a notice: nothing happens to them until somebody decides.
      - alert: HubtetherObjectsLeftOver
        expr: max by (cluster, namespace, job) (hubtether_leftover_objects) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} objects belong to no rule any more, and are no longer updated."
          runbook_url: docs/runbook.md#hubtetherobjectsleftover

  # About `hubtether fleet sync --watch`. Its instances are grouped as a worker's are, and share no metric with an agent.
  - name: hubtether-fleet-sync
    rules:
      # Not every fleet runs it, so one that was never scraped is not missed.
      - alert: HubtetherFleetSyncDown
        expr: |
          group by (cluster, namespace, job) (max_over_time(hubtether_standby_hub_readable[1d]))
          unless group by (cluster, namespace, job) (hubtether_standby_hub_readable)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No instance of the sync service can be scraped, so the standbys may fall behind.
          runbook_url: docs/runbook.md#hubtetherfleetsyncdown

      - alert: HubtetherFleetSyncHubUnreadable
        expr: min by (cluster, namespace, job, hub) (hubtether_standby_hub_readable) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An instance of the sync service cannot read {{ $labels.hub }}, and copies nothing to or from it.
          runbook_url: docs/runbook.md#hubtetherfleetsynchubunreadable

      # An unreadable hub and a failing source lag too, and have their own alerts.
      - alert: HubtetherStandbyLagging
        expr: |
          max by (cluster, namespace, job, hub) (
            hubtether_standby_lag_seconds
            unless hubtether_standby_hub_readable == 0
            unless ignoring (state) hubtether_standby_sources{state="failed"} > 0
          ) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A change has waited {{ $value | humanizeDuration }} to be copied to {{ $labels.hub }}.
          runbook_url: docs/runbook.md#hubtetherstandbylagging

      - alert: HubtetherStandbySourcesFailing
        expr: max by (cluster, namespace, job, hub) (hubtether_standby_sources{state="failed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} sources cannot be copied to {{ $labels.hub }}."
          runbook_url: docs/runbook.md#hubtetherstandbysourcesfailing

      - alert: HubtetherStandbySourcesLeftAlone
        expr: max by (cluster, namespace, job, hub) (hubtether_standby_sources{state="left_alone"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} sources on {{ $labels.hub }} differ from the Active's, and are left for you to decide."
          runbook_url: docs/runbook.md#hubtetherstandbysourcesleftalone
