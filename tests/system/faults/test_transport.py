import weakref

from kombu import Connection

from lazarus_tasks.tasks.transport import Transport


def test_a_client_is_freed_without_the_garbage_collector(stack):
    """kombu makes one for each command, and a worker collects only every several minutes."""
    with Connection(stack.broker_url, transport=Transport) as connection:
        with connection.default_channel.conn_or_acquire() as client:
            assert not client.pipeline().transaction
        left = weakref.ref(client)
        del client
        assert left() is None
