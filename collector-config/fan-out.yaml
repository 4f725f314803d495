# Every span to a backend and to driftscope. Logs go to driftscope too: the agent CLIs report in them.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:4317
      http:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 512
  batch:
    timeout: 1s
    send_batch_size: 512
    send_batch_max_size: 512

exporters:
  otlp_grpc/jaeger:
    endpoint: ${env:JAEGER_ADDRESS:-jaeger:4317}
    tls:
      insecure: true
  otlp_http/driftscope:
    endpoint: ${env:DRIFTSCOPE_URL:-http://127.0.0.1:14318}
    headers:
      authorization: Bearer ${env:DRIFTSCOPE_OTLP_TOKEN:-none}
    retry_on_failure:
      max_elapsed_time: 0s  # never give up
    sending_queue:
      queue_size: 5000

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_grpc/jaeger, otlp_http/driftscope]
    logs:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/driftscope]
