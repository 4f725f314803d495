rule_files: [alert-rules.yaml]
scrape_configs:
  - job_name: driftscope
    scrape_interval: 30s
    authorization:
      credentials_file: /run/secrets/driftscope_token
    static_configs:
      - targets: ["driftscope:14318"]
