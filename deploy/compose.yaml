# In this folder:  ./make-env && docker compose up --build --detach
# A variable without a value is passed on from .env or the shell, if it is set there.
name: traverse

x-stores: &stores
  TRAVERSE_REDIS_URL: redis://:${REDIS_PASSWORD:?run ./make-env}@redis:6379/0
  TRAVERSE_STORE_URL: s3://traverse
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: traverse
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run ./make-env}
  AWS_DEFAULT_REGION: us-east-1

# Stored answers are looked up by endpoint. Other stages use these only while no worker of the call stage is running.
x-endpoints: &endpoints
  OPENAI_BASE_URL:
  ANTHROPIC_BASE_URL:
  GEMINI_BASE_URL:

x-network: &network
  TRAVERSE_ALLOW_HOSTS:
  TRAVERSE_ALLOW_BUCKETS:
  TRAVERSE_PROXY:

x-traverse: &traverse
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      EXTRAS: ${EXTRAS:-serve,pdf,office}
  init: true
  read_only: true
  # On disk, because large downloads wait there to keep them out of memory.
  volumes: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    redis: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}

x-worker: &worker
  <<: *traverse
  # A model call or a parse may take 300 s, and a call that is cut off is paid for twice.
  stop_grace_period: 330s
  healthcheck:
    test: [CMD, traverse, health]
    interval: 30s
    timeout: 15s
    start_period: 30s

services:
  redis:
    image: redis:7.4-alpine
    command:
      - redis-server
      - --bind
      - 0.0.0.0
      - --port
      - "6379"
      - --dir
      - /data
      - --appendonly
      - "yes"
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?run ./make-env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./make-env}
    volumes: ["redis:/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
      start_period: 60s

  s3:
    image: chrislusf/seaweedfs:4.18
    # Its master, volume server and filer ask for no key, so they listen only inside the container.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.port=9333
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.port=8080
      - -volume.max=0
      - -filer.port=8888
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: traverse
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run ./make-env}
    volumes: ["s3:/data"]
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s

  bucket:
    <<: *traverse
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        if "traverse" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
            s3.create_bucket(Bucket="traverse")
    environment: *stores
    restart: "no"
    depends_on:
      s3: {condition: service_healthy}

  api:
    <<: *traverse
    command: [traverse, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: [*stores, *network]
      TRAVERSE_API_TOKEN: ${TRAVERSE_API_TOKEN:?run ./make-env}
    # The token travels in the clear, so other machines should come through a proxy that adds TLS.
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
      interval: 10s
      timeout: 10s
      start_period: 30s

  worker-io:
    <<: *worker
    command: [traverse, worker, --stages, "fetch,call", --concurrency, "64"]
    environment:
      <<: [*stores, *network, *endpoints]
      TRAVERSE_WEBHOOK_SECRET:
      TRAVERSE_SECRET_HEADERS:
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      GEMINI_API_KEY:

  worker-cpu:
    <<: *worker
    command: [traverse, worker, --stages, "crawl,prepare,assemble", --concurrency, "4"]
    environment:
      <<: [*stores, *network, *endpoints]

volumes:
  redis:
  s3:
