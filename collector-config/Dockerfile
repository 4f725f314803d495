FROM python:3.12-slim
COPY . /src
RUN pip install --no-cache-dir /src && rm -r /src \
 && useradd --system --create-home --home-dir /var/lib/driftscope driftscope
USER driftscope
ENV DRIFTSCOPE_HOME=/var/lib/driftscope
HEALTHCHECK CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:14318/healthz')"]
CMD ["driftscope", "serve", "--otlp-grpc", "0.0.0.0:14317", "--otlp-http", "0.0.0.0:14318"]
