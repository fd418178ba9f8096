# Something countable has run out: a pool's connections, a server's slots, descriptors or threads.
signatures:
  - id: pool-exhausted
    name: Every connection of the reporter's own pool is in use
    type: pool_exhausted
    autoHealSafe: true
    confidence: 0.92
    patterns:
      # Python: SQLAlchemy, psycopg, redis-py, urllib3, httpx, PyMongo, peewee
      - 'QueuePool limit of size|couldn.t get a connection after|has already \d+ requests waiting|\bPoolTimeout\b|ConnectionError\W+(Too many connections|No connection available)|MaxConnections(Error|Exceeded)|EmptyPoolError|Pool reached maximum size|WaitQueueTimeout|Timed out while checking out a connection|Exceeded maximum connections|\b(Connection|Channel)LimitExceeded'
      # Node: node-postgres, Knex, Sequelize, Prisma, generic-pool, mysql2, mariadb, oracledb
      - 'timeout exceeded when trying to connect|Timeout acquiring a connection|ConnectionAcquireTimeout|Timed out fetching a new connection from the|ResourceRequest timed out|max waitingClients count exceeded|(^|: )(Queue limit reached|No connections available)\.|pool timeout: failed to retrieve a connection|retrieve connection from pool timeout|\bNJS-0(40|76)\b|Unable to start a transaction in the given time'
      # Java: HikariCP, Tomcat, DBCP, Druid, c3p0, Agroal, Jedis, HttpClient, Netty, R2DBC, MongoDB
      - 'Connection is not available, request timed out|Pool ?Exhausted|Pool empty\. Unable to fetch|Timeout waiting for (idle object|connection from pool|a pooled (item|connection))|GetConnectionTimeoutException|client to checkout a Connection has timed out|Sorry, acquisition timeout|Unable to get managed connection|No managed connections available|Could not get a resource (from|since) the pool|ConnectionPoolTimeoutException|ConnectionRequestTimeoutException|PoolAcquire(Timeout|PendingLimit)Exception|has been pending for more than the configured timeout|Pending acquire queue has reached its maximum size|Too many outstanding acquire operations|Acquire operation took longer than|Connection acquisition timed out|MongoWaitQueueFull|Timed out (after \d+ \w+ )?while waiting for a connection to server|Unable to acquire connection from the pool|Too many threads are already waiting for a connection'
      # .NET, Go, Ruby, and pools in Rust and Elixir
      - 'prior to obtaining a connection from the pool|all pooled connections (are|were) in use|wait queue for acquiring a connection .* is full|Timed out waiting for a connection after|Pooled connection request timed out|Timeout::Error: Waited [\d.]+ sec|connection pool time-?out|could not obtain a (database )?connection (from the pool )?within|ActiveRecord::ConnectionTimeoutError|ConnectionPool::TimeoutError|Waited [\d.]+ sec(onds)?, 0/\d+ available|pool timed out while waiting|connection not available and request was dropped from queue|no free connections available to host'
      - '\bpool (\S+ )?(is |was |has been )?(exhausted|depleted)|\bpool exhaustion|(timed? ?out|timeout) (while )?(waiting for|acquiring|getting|obtaining) (an? )?(\w+ )?connection from (the )?(\w+ )?pool|no (more |free |available |idle )+connections? (available |left )?in (the )?pool'
    # A pool also comes up empty when it cannot connect at all.
    unless: 'connection ?refused|ECONNREFUSED|UnknownHost|connect(ion attempt)? timed out|connection attempt failed|Communications link failure|Failed (to connect|connecting) to|\(total=0, active=0|active=0 idle=0|authentication failed|too many clients|remaining connection slots|thread ?pool'
    examples:
      - 'sqlalchemy.exc.TimeoutError: QueuePool limit of size 5 overflow 10 reached, connection timed out, timeout 30.00'
      - 'KnexTimeoutError: Knex: Timeout acquiring a connection. The pool is probably full.'
      - 'HikariPool-1 - Connection is not available, request timed out after 30000ms (total=10, active=10, idle=0, waiting=4)'
      - "The connection pool has been exhausted, either raise 'Max Pool Size' (currently 100)"
      - 'redis: connection pool timeout'
      - 'redis.exceptions.ConnectionError: Too many connections'
      - 'could not obtain a connection from the pool within 5.000 seconds'
    counterExamples:
      - 'Connection pool is full, discarding connection: shop.example.com'
      - "Connection is not available, request timed out after 30000ms\nCaused by: java.net.ConnectException: Connection refused"

  - id: connections-full
    name: A server has no slot for another connection
    type: connections_full
    autoHealSafe: true
    confidence: 0.9
    patterns:
      - 'too many clients already|remaining connection slots are reserved|Too ?many ?connections(Error)?\b|no more connections allowed|query_wait_timeout|max(imum)? (number of )?client(s| connections) reached|MaxClientsInSessionMode'
      - 'ER_(CON_COUNT_ERROR|TOO_MANY_USER_CONNECTIONS)|(more than|exceeded the) .max_user_connections|\bORA-(00018|00020|12516|12519|12520)\b|too many open connections|connection limit (\(?\d+\)? )?(is |has been )?(reached|exceeded)|number of connections .*has reached the limit|reached the maximum (number of )?(\w+ )?connections|maximum number of \S+ user connections has already been reached'
    unless: 'redis\S*ConnectionError\W+Too many connections|MaxConnectionsError'
    examples:
      - 'FATAL: sorry, too many clients already'
      - "(1040, 'Too many connections')"
      - 'ERR max number of clients reached'
      - 'no more connections allowed (max_client_conn)'
    counterExamples: ['max_connections is set to 100']

  - id: descriptors-exhausted
    name: The process has run out of descriptors, ports or watchers
    type: resource_exhausted
    autoHealSafe: true
    patterns:
      - '\bE[MN]FILE\b|Too many open files|No file descriptors available|out of file descriptors|file table overflow|file-max limit \d+ reached|filedescriptor out of range in select|too many file descriptors|worker_connections are not enough|more than max_prepared_stmt_count|maximum open cursors exceeded|IOException: too many concurrent streams'
      - 'limit for number of file watchers|inotify (watch|instance)e?s? limit|limit \(\d+\) on the number of inotify|user limit of inotify \w+ reached|file watch limit reached|ENOSPC.*\bwatch\b|\bwatch .*ENOSPC|inotify.*no space left'
      - 'connect(\(\))?:? (EADDRNOTAVAIL|EMFILE|ENOBUFS)|(connect|dial|Failed to establish a new connection).*(cannot|can.t) assign requested address|NoRouteToHostException: Cannot assign requested|No buffer space available|lacked sufficient buffer space|(HttpRequest|Socket)Exception.*Only one usage of each socket address.*\(\S+:\d+\)|Address already in use: connect|ERR_INSUFFICIENT_RESOURCES|nf_conntrack: table full'
    unless: '\[?::1\]?:\d|localhost.*assign requested|assign requested.*localhost'
    examples:
      - 'OSError: [Errno 24] Too many open files'
      - 'ENOSPC: System limit for number of file watchers reached'
      - 'dial tcp 10.0.0.3:80: connect: cannot assign requested address'
      - '512 worker_connections are not enough'
    counterExamples: ['bind: cannot assign requested address', 'dial tcp [::1]:80: connect: cannot assign requested address']

  - id: threads-exhausted
    name: The process has run out of threads or workers
    type: resource_exhausted
    autoHealSafe: true
    patterns:
      - 'can.t start new thread|unable to create (new )?native thread|can.t create (a new )?Thread|failed to create new OS thread|pthread_create(\(\))?:? (failed|Resource temp)|Failed to start (the native )?thread|program exceeds \d+-thread limit|thread exhaustion|\b(v?fork|spawn|fork/exec \S+)\b.{0,30}(Resource temporarily unavailable|\bEAGAIN\b)|(Cannot|can.t|unable to) fork\b|fork rejected by pids controller|ERR_WORKER_INIT_FAILED'
      - 'thread ?pool (is )?(exhausted|starvation)|not enough free threads in the ThreadPool|rejected from .*\[Running, pool size|channelMax limit is reached|channel id space exhausted|No (free channel ids|channels left to allocate)|NoFreeChannels'
    unless: 'Cannot allocate memory'
    examples:
      - "RuntimeError: can't start new thread"
      - 'java.lang.OutOfMemoryError: unable to create native thread: possibly out of memory or process/resource limits reached'
      - 'Error: spawn git EAGAIN'
    counterExamples: ['BlockingIOError: [Errno 11] Resource temporarily unavailable']
