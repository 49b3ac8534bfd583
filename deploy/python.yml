# Workers on the official Python image, with the packages of requirements.txt in the folder $CODE.
#
#   export COMPOSE_FILE=docker-compose.yml:deploy/python.yml CODE=~/scoring TOWLINE_PYTHON=score.py:score
#   docker compose up -d --build worker
#   docker compose run --rm streamer run /data/mine.csv --table scores --python score.py:score

services:
  worker:
    image: towline-python:local
    build:
      context: ${CODE:-./examples}
      additional_contexts: {towline: "service:secrets"}
      dockerfile_inline: |
        FROM python:${PYTHON_TAG:-3.13-slim}
        ENV PIP_NO_CACHE_DIR=1
        RUN --mount=target=/app cd /app && if [ -f requirements.txt ]; then pip install -r requirements.txt; fi
        COPY --from=towline /usr/local/bin/worker /usr/local/bin/
        USER 10001:10001
        ENV HOME=/tmp
    environment:
      TOWLINE_EXEC: ${TOWLINE_EXEC:-python3 /app/weight.py}
