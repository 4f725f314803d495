# DRIFTSCOPE_OTLP_TOKEN=$(openssl rand -hex 16) docker compose up
# Apps send to localhost:4317 or 4318. Jaeger is on port 16686, Prometheus on 9090, Grafana on 3000.
services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.159.0
    command: [--config=/etc/otelcol/fan-out.yaml]
    environment:
      COLLECTOR_HOST: 0.0.0.0
      DRIFTSCOPE_URL: http://driftscope:14318
      DRIFTSCOPE_OTLP_TOKEN: ${DRIFTSCOPE_OTLP_TOKEN:?set a token}
    volumes: [./fan-out.yaml:/etc/otelcol/fan-out.yaml:ro]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
  driftscope:
    build:
      context: ..
      dockerfile: collector-config/Dockerfile
    environment:
      DRIFTSCOPE_OTLP_TOKEN: ${DRIFTSCOPE_OTLP_TOKEN:?set a token}
    volumes: [store:/var/lib/driftscope]
  jaeger:
    image: jaegertracing/jaeger:2.20.0
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    ports: ["127.0.0.1:16686:16686"]
  prometheus:
    image: prom/prometheus:v3.5.0
    secrets: [driftscope_token]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./alert-rules.yaml:/etc/prometheus/alert-rules.yaml:ro
    ports: ["127.0.0.1:9090:9090"]
  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]

secrets:
  driftscope_token:
    environment: DRIFTSCOPE_OTLP_TOKEN

volumes:
  store:
