# Workers with your own interpreter and script. Copy this file, and change the context, the base
# image and the command.
#
#   export COMPOSE_FILE=docker-compose.yml:deploy/python.yml
#   docker compose build
#   docker compose run streamer run /data/mine.txt --exec 'python3 /app/weight.py'

services:
  worker:
    build: !override
      context: examples
      additional_contexts: {towline: "service:writer"}
      dockerfile_inline: |
        FROM python:3.13-slim
        COPY --from=towline /usr/local/bin/worker /usr/local/bin/
        COPY weight.py /app/
        USER 10001:10001
    environment:
      TOWLINE_EXEC: python3 /app/weight.py
