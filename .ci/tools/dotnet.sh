#!/usr/bin/env bash
source "$(dirname "$0")/common"
from_conda dotnet "dotnet-sdk=10.0.401"
expose "$TOOLS/dotnet/lib/dotnet/dotnet"
