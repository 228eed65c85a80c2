# The chart replaces JOB with the job and namespace of its own release.
groups:
  - name: rsedge
    rules:
      - alert: RsedgeDown
        expr: absent(up{JOB} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No rsedge pod answers Prometheus.
          description: Ingress traffic is probably not being served. Look at the pods and their logs.
      - alert: RsedgeRouteRefused
        expr: max(rsedge_problems{JOB, severity="refused"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A route is closed because its configuration is broken.
          description: "`rsedge check` names the object, the cause and the cure."
      - alert: RsedgeErrorsHigh
        expr: |
          sum by (kind, route) (rate(rsedge_requests_total{JOB, code=~"5.."}[5m]))
            / sum by (kind, route) (rate(rsedge_requests_total{JOB}[5m])) > 0.05
          and sum by (kind, route) (increase(rsedge_requests_total{JOB, code=~"5.."}[5m])) >= 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.route }} fails {{ $value | humanizePercentage }} of its requests."
          description: The access log gives the cause of each error that rsedge made itself.
      - alert: RsedgeBackendFailing
        expr: sum by (backend) (increase(rsedge_backend_failures_total{JOB}[5m])) >= 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Attempts to reach {{ $labels.backend }} keep failing."
          description: Retries may be hiding it from clients. rsedge's log names the endpoint.
      - alert: RsedgeWatchStale
        expr: rsedge_watch_age_seconds{JOB} > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} has lost touch with the API server."
          description: It serves the routes and endpoints that it last saw. Its log says why.
      - alert: RsedgeNoLeader
        expr: max(rsedge_leader{JOB}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No rsedge pod holds the Lease.
          description: Nobody writes Ingress status or Events. The pods' logs say why.
      - alert: RsedgeCertificateExpiring
        expr: min by (kind, route, names) (rsedge_certificate_expiry_timestamp_seconds{JOB}) - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate for {{ $labels.names }} has less than 14 days left."
          description: "Renew the Secret that {{ $labels.kind }} {{ $labels.route }} names."
      - alert: RsedgeCertificateOrderFailing
        expr: max(rsedge_acme_certificates{JOB, state="failing"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A certificate cannot be obtained or renewed by ACME.
          description: "`kubectl get events -A --field-selector reason=CertificateFailed` says which, and why."
      - alert: RsedgeLogLinesDropped
        expr: increase(rsedge_log_lines_dropped_total{JOB}[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pod }} drops lines of its {{ $labels.log }} log."
          description: The container runtime does not take them fast enough. Traffic is not held up.
