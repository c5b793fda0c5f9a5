global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [alerts.yml]
scrape_configs:
  - job_name: rollcall
    authorization: {credentials_file: /run/secrets/read-token}
    static_configs:
      - targets: ["coordinator-1:10200", "coordinator-2:10200"]
