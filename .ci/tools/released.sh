# The first release, for the test that its data opens in this one. It shares our dependencies.
source "$(dirname "$0")/common"
RELEASE=3e3db12
[ -e "$TOOLS/released/.complete" ] && exit
rm -rf "$TOOLS/released" && mkdir -p "$TOOLS/released/source"
git -C "$(dirname "$0")/../.." archive "$RELEASE" | tar -x -C "$TOOLS/released/source"
"$PYTHON" -m pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation \
  --target "$TOOLS/released/site" "$TOOLS/released/source"
touch "$TOOLS/released/.complete"
