#!/usr/bin/env bash
source "$(dirname "$0")/common"
from_conda mongo-tools "mongo-tools=100.13"
expose "$TOOLS/mongo-tools/bin/mongodump"
expose "$TOOLS/mongo-tools/bin/mongorestore"
