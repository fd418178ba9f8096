#!/usr/bin/env bash
source "$(dirname "$0")/common"
from_npm sentry-node @sentry/node@11.27.0
