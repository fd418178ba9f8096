#!/usr/bin/env bash
source "$(dirname "$0")/common"
from_conda rabbitmq "rabbitmq-server=4.2"
expose "$TOOLS/rabbitmq/bin/rabbitmq-server"
