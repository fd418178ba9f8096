# Lets Lazarus watch and restart this machine's containers. The socket is as good as root.
#   DOCKER_GID=$(stat -c %g /var/run/docker.sock) \
#     docker compose -f docker-compose.yml -f deploy/compose.docker.yml up
services:
  scheduler: &with-docker
    volumes: ["/var/run/docker.sock:/var/run/docker.sock"]
    group_add: ["${DOCKER_GID:?set it to the group of /var/run/docker.sock}"]
  service: *with-docker
  database: *with-docker
