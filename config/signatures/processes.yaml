# A process that is alive, but hangs or stays broken until it is restarted.
signatures:
  - id: process-hung
    name: The reporter, or one of its workers, has stopped answering
    type: service_hung
    autoHealSafe: true
    confidence: 0.9
    patterns:
      # gunicorn, uWSGI, Puma, Unicorn, Rack::Timeout, PHP-FPM, mod_wsgi, Celery
      - '(?-i:WORKER TIMEOUT)|HARAKIRI (ON|triggered)|uWSGI listen queue of socket .* full|Terminating timed out worker|worker=\d+ PID:\d+ timeout|Rack::Timeout::Request|execution timed out \([\d.]+ sec\), terminating|Timeout when reading response headers from daemon process|Daemon process deadlock timer expired|Timed out waiting for UP message'
      # Every worker is taken, so that new requests get no answer
      - 'server reached (pm\.)?max_children|server reached Max(RequestWorkers|Clients)|scoreboard is full|All threads \(\d+\) are currently busy|Request queue full \(configured max'
      # Go, the JVM, Vert.x, Tomcat, WebLogic, Python, Ruby, the kernel
      - 'all goroutines are asleep|Found (one|\d+) Java-level deadlock|deadlocked threads? (detected|found)|has been blocked for \d+ ?ms, time limit is|may be stuck \(configured threshold|\[STUCK\] ExecuteThread|No live threads left\. Deadlock|heartbeat blocked for more than|PLEG is not healthy|event loop (is |was |has been )?(blocked|stalled|unresponsive)|task \S+ blocked for more than \d+ seconds'
    examples:
      - 'WORKER TIMEOUT (pid:41)'
      - '*** HARAKIRI ON WORKER 2 (pid: 41, try: 1) ***'
      - 'fatal error: all goroutines are asleep - deadlock!'
    counterExamples: ['ERROR: deadlock detected', 'Deadlock found when trying to get lock; try restarting transaction']

  - id: upstream-timeout
    name: The service behind a proxy did not answer in time
    type: service_hung
    autoHealSafe: true
    confidence: 0.72
    patterns:
      - 'upstream timed out .*while (reading|sending)|connect\(\) to \S+ failed \(11: .*upstream|upstream (request|response) timeout|The timeout specified has expired.*AH0|\bAH01075: |code=H12\b'
    examples: ['*9 upstream timed out (110: Connection timed out) while reading response header from upstream']
    counterExamples: ['client timed out (110: Connection timed out) while waiting for request']

  # A symptom: it does not say who hangs, and a third party's slowness reads the same.
  - id: read-timeout
    name: Another service took a request and did not answer in time
    type: service_hung
    autoHealSafe: true
    confidence: 0.58
    patterns:
      # HTTP and gRPC clients
      - '\bRead ?time(d ?)?out|read operation timed out|Timeout on reading data from socket|(Headers|Body) ?Timeout ?Error|UND_ERR_(HEADERS|BODY)_TIMEOUT|ESOCKETTIMEDOUT|timeout of \d+ms exceeded|Timeout awaiting .(request|response|socket).|exceeded while awaiting headers|timeout awaiting response headers|\bread (tcp|unix) \S+ i/o timeout|(Get|Post|Put|Patch|Delete) "\S+": context deadline exceeded|code = DeadlineExceeded|\bDEADLINE_EXCEEDED\b|HttpTimeoutException|SocketTimeoutException: timeout|HttpClient\.Timeout of|Faraday::TimeoutError|Operation timed out after \d+ milliseconds with|\b504\W{1,3}(Server Error: )?Gateway Time-?out'
      # Caches and databases
      - 'Timeout reading from|RedisCommandTimeoutException|RedisResponseTimeoutException|Redis(Client)?::TimeoutError|Timeout during reading attempt|Timeout waiting for a response from the last query|Expiring \d+ record\(s\) for|etcdserver: request timed out'
    unless: 'reading client|client timed out|from (the )?client\b|ClientAbortException'
    examples:
      - "HTTPConnectionPool(host='stock', port=8000): Read timed out. (read timeout=5)"
      - 'AxiosError: timeout of 5000ms exceeded'
      - 'Get "http://stock:8000/items": context deadline exceeded (Client.Timeout exceeded while awaiting headers)'
      - 'Net::ReadTimeout with #<TCPSocket:(closed)>'
    counterExamples: ['canceling statement due to statement timeout', 'Lock wait timeout exceeded']

  - id: client-closed
    name: A pool, client or executor has been closed and is still used
    type: bad_state
    autoHealSafe: true
    confidence: 0.78
    patterns:
      # Python
      - 'Event loop is closed|cannot schedule new futures after shutdown|Broken(Process|Thread)Pool|process pool is not usable anymore|Pool not running|as the client has been closed|RuntimeError: (Session|Connector) is closed|Cannot use (Async)?MongoClient after close|ClosedPoolError|Cannot operate on a closed database|pika\.exceptions\.ChannelClosed\W*$|(Channel|Connection)WrongStateError|ChannelInvalidStateError|Cannot invoke RPC(:| on) (closed channel|Channel closed)'
      # Node
      - 'Cannot use a pool after calling end|Client (was closed|has encountered a connection error) and is not queryable|Cannot enqueue \w+ after (fatal error|invoking quit|being destroyed)|(command when connection is|write) in closed state|The client is closed|ClientClosedError|was called after the connection manager was closed|pool is draining and cannot accept|IllegalOperationError: (Channel|Connection) clos|Channel ended, no reply will be forthcoming|The producer is disconnected|ERR_HTTP2_INVALID_SESSION|ERR_IPC_CHANNEL_CLOSED|LoggedIn state, not the Final state|Engine is not yet connected|PrismaClientRustPanicError'
      # Java, .NET, Go, Ruby, PHP
      - 'HikariDataSource .*has been closed|Connection pool shut down|Pool not open|I/O reactor (status: STOPPED|has been shut down|terminated abnormally)|selector manager closed|jms\.IllegalStateException: The (Session|Consumer|Producer) is closed|because it is in the Faulted state|KeeperErrorCode = Session expired|EntityManagerFactory is closed|rejected from .*\[(Terminated|Shutting down)|event executor terminated|AlreadyClosedException|after (the )?producer has been closed|This consumer has already been closed|state should be: (server session pool is )?open|LettuceConnectionFactory (was destroyed|has been STOPPED)|Redisson is shutdown|ApplicationContext\S* has been closed already|Channel shutdown invoked|Cannot access a disposed object\W+Object name: .(IServiceProvider|System\.Net\.Http|\S*ConnectionMultiplexer|RabbitMQ)'
      - 'sql: database is closed|redis: client is closed|\bclosed pool\b|channel/connection is not open|tried to use a (client|consumer group) that was closed|grpc: the client connection is closing|cannot use a closed channel|send frame through a closed connection|PoolShuttingDownError|The EntityManager is closed|Channel connection is closed|\bpool (\S+ )?(is|has been) (already )?closed'
    examples:
      - 'RuntimeError: Event loop is closed'
      - 'Error: Cannot use a pool after calling end on the pool'
      - 'java.lang.IllegalStateException: Connection pool shut down'
      - 'Exception (504) Reason: "channel/connection is not open"'
      - 'Doctrine\ORM\ORMException: The EntityManager is closed.'
    counterExamples: ['ValueError: I/O operation on closed file.', 'cannot schedule new futures after interpreter shutdown']

  - id: connection-poisoned
    name: A connection that the process keeps is in a state that it cannot leave
    type: bad_state
    autoHealSafe: true
    confidence: 0.78
    patterns:
      - 'PendingRollbackError|Can.t reconnect until invalid (\w+ )?transaction is rolled back|transaction has been rolled back due to a previous exception|This session is in .\w+. state; no further|current transaction is aborted|InFailedSqlTransaction|PreparedStatementCacheExpired|cannot perform operation: another operation is in progress|\bconn busy\b|This connection is in use by|This connection is still waiting for a result|Redis::InheritedError|cached plan must not change result type|cached statement plan is invalid|prepared statement \S+ (already exists|does not exist)|Commands out of sync|Packets out of order|Packet sequence number wrong|lost synchronization with server|\bORA-0406[18]\b'
      # After a failover, connections still lead to the former primary.
      - 'You can.t write against a read.only|cannot execute [A-Z ]+ in a read-only transaction|running with the --(super-)?read-only option|ReadOnlySqlTransaction'
    examples:
      - "Can't reconnect until invalid transaction is rolled back."
      - 'ERROR: cached plan must not change result type'
      - "READONLY You can't write against a read only replica."
    counterExamples: ['duplicate key value violates unique constraint "orders_pkey"']

  - id: runtime-poisoned
    name: The runtime remembers a failure for as long as the process lives
    type: bad_state
    autoHealSafe: true
    confidence: 0.68
    patterns:
      - 'NoClassDefFoundError: Could not initialize class|populate\(\) isn.t reentrant|CUDA error: (an illegal memory access|device-side assert|unspecified launch failure|unknown error)|Failed to initialize NVML: Unknown Error|PoisonError|TypeInitializationException|performed on this collection and corrupted its state|Stale (NFS )?file handle|\bESTALE\b|because we are in an error state|Producer is in (a )?fatal|this IndexWriter is closed|database has been invalidated because of a previous fatal error'
    examples: ['java.lang.NoClassDefFoundError: Could not initialize class shop.Prices', 'RuntimeError: CUDA error: device-side assert triggered']
    counterExamples: ['java.lang.NoClassDefFoundError: org/slf4j/Logger']

  - id: consumer-stalled
    name: A consumer has stopped taking from its queue
    type: queue_stalled
    autoHealSafe: true
    confidence: 0.85
    patterns:
      - 'consumer poll timeout has expired|maximum poll interval \(\d+ms\) exceeded|longer than the configured max\.poll\.interval|consumer is not part of an active group|\[Consumer\] Crash|partition consumer giving up|nats: slow consumer|Stopping container (due to an Error|from aborted consumer)|Consumer (thread error, thread abort|failed to start in)|All stream threads have died'
      - 'delivery acknowledgement on channel \d+ timed out|consumer ack timed out on channel|Consumer ?Cancelled(Exception)?\b|consumer (\S+ )?(was )?cancell?ed by (the )?(server|broker|RabbitMQ)|No nodes replied within time constraint|\b(consumer|queue) (\S+ )?(is |has )(stalled|stuck|stopped consuming|not consuming)'
    examples:
      - 'Application maximum poll interval (300000ms) exceeded by 12ms'
      - 'PRECONDITION_FAILED - delivery acknowledgement on channel 1 timed out.'
    counterExamples: ['The group is rebalancing, so a rejoin is needed']
