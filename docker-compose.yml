# A whole cluster on one machine. docs/deploying.md says more.
#
#   docker compose up                                     runs a sample job to its receipt
#   docker compose run --rm streamer run /data/mine.txt   runs mine.txt of this folder, or of $DATA
#   docker compose up -d --scale worker=8 worker          adds workers, also in mid-job

name: towline

x-program: &program
  image: towline:local # which the service secrets builds
  pull_policy: never
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-environment: &environment
  TOWLINE_NATS: nats://nats:4222
  TOWLINE_NATS_TOKEN_FILE: /secrets/nats/token
  TOWLINE_HTTP: 0.0.0.0:8080 # on the services' own network, for a Prometheus there

x-check: &check {interval: 3s, timeout: 5s, retries: 5, start_period: 3m}

services:
  # Makes random secrets the first time. Each has its own volume, so that a service sees only
  # those that it needs.
  secrets:
    <<: *program
    build: {context: ., dockerfile: deploy/Dockerfile}
    user: root
    network_mode: none
    command:
      - sh
      - -euc
      - |
        cd /secrets
        for file in nats/token page/token db/password root/password; do
          [ -s $$file ] || od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >$$file
        done
        cat >nats/server.conf <<END
        listen: 0.0.0.0:4222
        http: 127.0.0.1:8222
        authorization: {token: "$$(cat nats/token)"}
        END
    volumes:
      - nats-secret:/secrets/nats
      - page-secret:/secrets/page
      - db-secret:/secrets/db
      - root-secret:/secrets/root

  nats:
    image: nats:2.12.6-alpine
    command: [nats-server, --config, /secrets/nats/server.conf]
    user: "10001:10001"
    restart: unless-stopped
    volumes: ["nats-secret:/secrets/nats:ro"]
    healthcheck: {<<: *check, test: [CMD, wget, -q, -O, "-", "http://127.0.0.1:8222/healthz"]}
    depends_on:
      secrets: {condition: service_completed_successfully}

  mysql:
    image: mysql:8.4.7
    command: [--local-infile=1, --innodb-buffer-pool-size=512M, --innodb-redo-log-capacity=512M, --mysqlx=0]
    restart: unless-stopped
    environment:
      MYSQL_DATABASE: towline
      MYSQL_USER: towline
      MYSQL_PASSWORD_FILE: /secrets/db/password
      MYSQL_ROOT_PASSWORD_FILE: /secrets/root/password
      MYSQL_ROOT_HOST: localhost
    ports: ["127.0.0.1:${DB_PORT:-3307}:3306"]
    volumes: ["mysql:/var/lib/mysql", "db-secret:/secrets/db:ro", "root-secret:/secrets/root:ro"]
    # Over TCP, since the server that sets up a new volume listens only on its socket.
    healthcheck: {<<: *check, test: [CMD, mysqladmin, ping, --silent, --host=127.0.0.1, --port=3306]}
    depends_on:
      secrets: {condition: service_completed_successfully}

  worker:
    <<: *program
    entrypoint: [worker]
    restart: unless-stopped
    deploy: {replicas: 2}
    environment:
      <<: *environment
      TOWLINE_WORKERS: ${WORKERS:-1}
      # The code that jobs may have workers run, by its path in $CODE.
      TOWLINE_PYTHON: ${TOWLINE_PYTHON:-}
      TOWLINE_EXEC: ${TOWLINE_EXEC:-}
    working_dir: /app
    volumes: [/tmp, "${CODE:-./examples}:/app:ro", "nats-secret:/secrets/nats:ro"]
    healthcheck: {<<: *check, test: [CMD, worker, health]}
    depends_on:
      nats: {condition: service_healthy}

  writer:
    <<: *program
    entrypoint: [writer]
    restart: unless-stopped
    environment:
      <<: *environment
      TOWLINE_DB: mysql://towline@mysql:3306/towline
      TOWLINE_DB_PASSWORD_FILE: /secrets/db/password
    volumes: [/tmp, "nats-secret:/secrets/nats:ro", "db-secret:/secrets/db:ro"]
    healthcheck: {<<: *check, test: [CMD, writer, health]}
    depends_on:
      nats: {condition: service_healthy}
      mysql: {condition: service_healthy}

  streamer:
    <<: *program
    entrypoint: [streamer]
    command: [run, /usr/local/share/sample.txt]
    environment:
      <<: *environment
      TOWLINE_HTTP_TOKEN_FILE: /secrets/page/token
      TOWLINE_ATTACH_COMMAND: docker compose up -d --scale worker=8 worker
    ports: ["127.0.0.1:${PAGE_PORT:-8080}:8080"]
    volumes: [/tmp, "${DATA:-.}:/data:ro", "nats-secret:/secrets/nats:ro", "page-secret:/secrets/page:ro"]
    healthcheck: {<<: *check, test: [CMD, streamer, health]}
    depends_on:
      worker: {condition: service_healthy}
      writer: {condition: service_healthy}

volumes:
  mysql:
  nats-secret:
  page-secret:
  db-secret:
  root-secret:
