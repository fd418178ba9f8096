#!/bin/sh
# A target of the drill: `target.sh probe|restart NAME`. A restart writes the target's own ledger.
role=$1 name=$2 trick=

for card in tricks/"$role".*; do
    # The spares time a fail-over, which a trick would falsify.
    case $name in spare-*) break ;; esac
    rm "$card" 2>/dev/null && trick=${card##*.} && break
done

note() {
    [ "$role" = probe ] || echo "$1 $LAZARUS_ATTEMPT $LAZARUS_INCIDENT $PPID" >>"ledgers/$name"
}

work() {
    for _ in $(seq "$1"); do
        sleep 0.3
        note busy
    done
}

note start
case $trick in
hang) work 60 ;;
flood) yes | head -c 80000000 ;;
kill)
    # An orphan's parent is no process of the drill's, and runs in another folder.
    [ "$(readlink "/proc/$PPID/cwd")" = "$(pwd -P)" ] && echo "$PPID" >>killed && kill -9 "$PPID"
    work 4
    ;;
esac
if [ "$role" = restart ]; then
    work 2
    rm -f "down/$name"
    note end
fi
[ ! -e "down/$name" ]
