FROM python:3.13-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 lazarus \
    && install -d -o lazarus /var/lib/lazarus

WORKDIR /app
COPY pyproject.toml constraints.txt README.md ./
COPY config config
COPY lazarus_tasks lazarus_tasks
RUN pip install --no-cache-dir -c constraints.txt '.[kubernetes]' && rm -r config lazarus_tasks
COPY workers workers

USER lazarus
ENV LAZARUS_DATA_DIR=/var/lib/lazarus
EXPOSE 7734
CMD ["lazarus", "serve", "--host", "0.0.0.0"]
