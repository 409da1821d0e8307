# Every worker reports how its model stands, so those rules fold the workers into one series for each model.
groups:
  - name: expert-pool-workers
    rules:
      - alert: ExpertPoolWorkerDown
        expr: up{job="expert-pool"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          runbook: docs/runbook.md#expertpoolworkerdown

      - alert: ExpertPoolNoWorker
        # The first half knows which model has gone. The second holds however long ago the last one went.
        expr: |
          (group by (model) (last_over_time(expert_pool_ready[1h])) unless group by (model) (expert_pool_ready == 1))
          or absent(last_over_time(expert_pool_ready[1h]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker is ready{{ with $labels.model }} for {{ . }}{{ end }}."
          runbook: docs/runbook.md#expertpoolnoworker

      - alert: ExpertPoolLoopStalled
        expr: expert_pool_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.role }} loop on {{ $labels.instance }} is stuck."
          runbook: docs/runbook.md#expertpoolloopstalled

      - alert: ExpertPoolServerUnreachable
        expr: expert_pool_reachable == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its {{ $labels.server }}."
          runbook: docs/runbook.md#expertpoolserverunreachable

      - alert: ExpertPoolRoleFailing
        expr: increase(expert_pool_failures_total[2m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} on {{ $labels.instance }} keeps failing and trying again."
          runbook: docs/runbook.md#expertpoolrolefailing

      - alert: ExpertPoolClassifierStale
        expr: expert_pool_follower_age_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is classifying with an old copy of {{ $labels.model }}."
          runbook: docs/runbook.md#expertpoolclassifierstale

      - alert: ExpertPoolRequestsFailing
        expr: |
          sum by (model, listener) (rate(expert_pool_failed_requests_total[5m]))
          / sum by (model, listener) (rate(expert_pool_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.listener }} requests to {{ $labels.model }} fail."
          runbook: docs/runbook.md#expertpoolrequestsfailing

  - name: expert-pool-stream
    rules:
      - alert: ExpertPoolLagging
        # More is waiting than has come in five minutes, so some of it has waited longer, at any rate of traffic.
        expr: |
          min by (model, topic) (expert_pool_lag_records) > clamp_min(
            max by (model, topic) (expert_pool_appended_records_total)
            - max by (model, topic) (expert_pool_appended_records_total offset 5m), 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} {{ $labels.topic }} records of {{ $labels.model }} are waiting, some for over 5 minutes."
          runbook: docs/runbook.md#expertpoollagging

      - alert: ExpertPoolNoLearner
        expr: max by (model) (expert_pool_lease_held{role="learner"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No learner is running for {{ $labels.model }}."
          runbook: docs/runbook.md#expertpoolnolearner

      - alert: ExpertPoolDeadLetters
        expr: |
          sum by (model, role) (rate(expert_pool_dead_letters_total[15m]))
          / sum by (model, role) (rate(expert_pool_records_total[15m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} of {{ $labels.model }} is setting aside {{ $value | humanizePercentage }} of its records."
          runbook: docs/runbook.md#expertpooldeadletters

      - alert: ExpertPoolFeedbackRefused
        expr: |
          sum by (model) (rate(expert_pool_outcomes_total{outcome=~"unknown_id|too_many_labels"}[15m]))
          / sum by (model) (rate(expert_pool_outcomes_total[15m])) > 0.05
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the labels for {{ $labels.model }} teach it nothing."
          runbook: docs/runbook.md#expertpoolfeedbackrefused

  - name: expert-pool-model
    rules:
      - alert: ExpertPoolQualityDropped
        expr: max by (model) (expert_pool_quality_drift_ratio) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} has lost {{ $value | humanizePercentage }} of its usual F1."
          runbook: docs/runbook.md#expertpoolqualitydropped

      - alert: ExpertPoolTeacherDisagrees
        expr: max by (model, teacher) (expert_pool_teacher_disputed_labels) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Teacher {{ printf "%q" $labels.teacher }} of {{ $labels.model }} has lately given {{ $value }} disputed labels.'
          runbook: docs/runbook.md#expertpoolteacherdisagrees

      - alert: ExpertPoolTaggedShareMoved
        expr: max by (model) (expert_pool_tagged_move_ratio) > 6
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The share of documents that {{ $labels.model }} tags has moved sharply."
          runbook: docs/runbook.md#expertpooltaggedsharemoved

      - alert: ExpertPoolVersionHeldBack
        expr: max by (model) (expert_pool_version_held_back) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The newest version of {{ $labels.model }} was too poor to go live."
          runbook: docs/runbook.md#expertpoolversionheldback

      - alert: ExpertPoolRetrainOverdue
        expr: |
          max by (model) (expert_pool_untrained_changes) > 0
          unless max by (model) (expert_pool_retrain_timestamp_seconds) > time() - 600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} has changes that no retrain has seen for half an hour."
          runbook: docs/runbook.md#expertpoolretrainoverdue
