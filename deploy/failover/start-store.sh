#!/bin/sh
# Starts one machine's `redis`, `sentinel` or `mongo`, with its data in the current folder.
# THIS_MACHINE is its address, and MACHINE_1 that of the first primary.
set -eu
umask 077

case $1 in
redis)
    # Sentinel rewrites this file at each fail-over, so a restart keeps the role that it gave.
    if [ ! -e redis.conf ] && [ "$THIS_MACHINE" != "$MACHINE_1" ]; then
        echo "replicaof $MACHINE_1 6379" >redis.conf
    fi
    touch redis.conf
    # With min-replicas-to-write, a primary that is cut off stops taking what it would lose.
    exec redis-server ./redis.conf --bind "$THIS_MACHINE" --port 6379 \
        --requirepass "$REDIS_PASSWORD" --masterauth "$REDIS_PASSWORD" \
        --appendonly yes --save "" --maxmemory 1gb --maxmemory-policy noeviction \
        --min-replicas-to-write 1 --min-replicas-max-lag 3 --repl-diskless-sync-delay 0
    ;;
sentinel)
    # Sentinel keeps what it has learnt in this file.
    [ -e sentinel.conf ] || cat >sentinel.conf <<END
requirepass $LAZARUS_SENTINEL_PASSWORD
sentinel monitor lazarus $MACHINE_1 6379 2
sentinel auth-pass lazarus $REDIS_PASSWORD
sentinel down-after-milliseconds lazarus 5000
sentinel failover-timeout lazarus 5000
END
    exec redis-server ./sentinel.conf --sentinel --bind "$THIS_MACHINE" --port 26379
    ;;
mongo)
    echo "$MONGO_KEY" >members.key
    exec mongod --dbpath . --replSet lazarus --keyFile members.key \
        --bind_ip "127.0.0.1,$THIS_MACHINE" --port 27017 --nounixsocket --quiet \
        --oplogSize 1024 --wiredTigerCacheSizeGB 1
    ;;
*)
    echo "Usage: $0 redis|sentinel|mongo" >&2
    exit 2
    ;;
esac
