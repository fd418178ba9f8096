# Connections that were refused, dropped or never made. These are symptoms: Lazarus probes the
# reporter's dependencies to learn whose fault they are. Each pattern is one family of libraries.
signatures:
  - id: database-connection-lost
    name: The connection to a database failed
    type: network_partition
    autoHealSafe: true
    confidence: 0.6
    patterns:
      # PostgreSQL and libpq, and so psycopg, Ruby's pg and PHP's PDO
      - 'server closed the connection unexpectedly|SSL (SYSCALL error|connection has been closed unexpectedly)|no connection to the server|could not (connect to|receive data from|send data to) server|connection to server (at|on socket) .* failed: (No such file|timeout expired|server closed)|connection to server was lost|SSL error: (decryption failed|unexpected eof|ssl\S* alert)|consuming input failed|PQ(socket\(\) can.t get|consumeInput\(\))|PG::(ConnectionBad|UnableToSend|AdminShutdown)'
      - 'terminating connection (due to (administrator command|unexpected postmaster exit|idle.session timeout|idle.in.transaction timeout)|because of crash)|the database system is (starting up|shutting down|in recovery mode|not (yet )?accepting connections)|\b(AdminShutdown|CannotConnectNow)|\b57P0[123]\b|SQLSTATE\W{0,2}08(00[0136]|S01)'
      # psycopg, asyncpg, SQLAlchemy, Django, PgBouncer
      - 'connection (already closed|timeout expired)|the connection is (closed|lost)|connection was closed in the middle of operation|ConnectionDoesNotExistError|unexpected connection_lost\(\) call|Reconnection attempts exhausted|InterfaceError: cursor already closed|server conn crashed|server login has been failing|pgbouncer cannot connect to server'
      # node-postgres, Prisma, Sequelize, postgres.js, tedious
      - 'Connection terminated( unexpectedly| due to connection timeout|\W*$)|Connection ended unexpectedly|Handshake inactivity timeout|Can.t reach database server|Server has closed the connection|Error in PostgreSQL connection: .*Closed|Sequelize(HostNotFound|HostNotReachable|ConnectionTimedOut)Error|\bCONNECTION_(CLOSED|ENDED|DESTROYED) \S+:\d|\bESOCKET\b'
      # MySQL's own client, PyMySQL, mysql2, MySqlConnector
      - 'server has gone away|Lost connection to (\w+ )?server|Can.t connect to (local )?(MySQL )?server|MySQL (Connection not available|client is not connected)|PROTOCOL_CONNECTION_LOST|The server closed the connection|Unable to connect to any of the specified MySQL hosts|disconnected by the server because of inactivity|Server shutdown in progress|pymysql\.err\.Error: Already closed|Error while sending \w+ packet|Unknown (MySQL )?server host|InterfaceError\W+\(0, \W*\)'
      # JDBC, ActiveRecord, database/sql and pgx
      - 'An I/O error occurred while sending to the backend|The connection attempt failed|Connection attempt timed out|CommunicationsException|last packet successfully received from the server|No operations allowed after connection closed|SQL(Recoverable|NonTransientConnection)Exception|JDBCConnectionException|Could not create connection to database server|SQLException: Closed Connection|Failed to validate connection|marked as broken because of'
      - 'ActiveRecord::(ConnectionFailed|DatabaseConnectionError)|Sequel::Database(Disconnect|Connection)Error|Trilogy::(EOFError|ConnectionClosed)|driver: bad connection|(^|: )(invalid|bad) connection\W*$|\bconn closed\b|failed to receive message: .*EOF'
      # SQL Server, Npgsql, Oracle, Cassandra, Elasticsearch, Neo4j, ZooKeeper
      - 'network-related or instance-specific error|transport-level error has occurred|Communication link failure|Physical connection is not usable|connection is broken and recovery is not possible|Login timeout expired|TCP Provider: |Adaptive Server (connection failed|is unavailable)|DBPROCESS is dead|Exception while (reading from|writing to) stream|NpgsqlException.*Failed to connect'
      - '\bORA-(0311[34]|03135|12170|12514|12537|12541|01012|02396|17002|17008)\b|\bDP[IY]-(1010|1080|4011|6005)\b|No more data to read from socket|No(Host|Node|Hosts)Available|AllNodesFailedException|No (living connections|alive nodes found)|defunct connection|KeeperErrorCode = ConnectionLoss'
      # WordPress, Drupal, Doctrine, CodeIgniter, Ecto, and what applications say in their own words
      - 'Error establishing a (database|Redis) connection|DBAL\\Exception\\ConnectionLost|DBConnection\.ConnectionError|(unable to|could not|couldn.t|cannot|can.t|failed to) (re)?(connect to|reach|establish (a )?connection (to|with)) (the |your )?(\w+ )?(database|db|postgres\w*|mysql|redis|broker|rabbitmq|kafka|elasticsearch)\b|\bdatabase (connection (failed|error|lost)|is (unreachable|down|unavailable))'
    unless: &wrong-login 'authentication failed|Access denied for user|no pg_hba\.conf entry|(database|role) \S+ does not exist'
    examples:
      - 'psycopg2.OperationalError: server closed the connection unexpectedly'
      - 'FATAL: terminating connection due to administrator command'
      - 'Error: Connection terminated unexpectedly'
      - 'SQLSTATE[HY000]: General error: 2006 MySQL server has gone away'
      - 'org.postgresql.util.PSQLException: An I/O error occurred while sending to the backend.'
      - 'query orders: driver: bad connection'
      - 'A transport-level error has occurred when receiving results from the server.'
    counterExamples: ['PG::ConnectionBad: FATAL: database "shop" does not exist']

  - id: mongo-no-server
    name: MongoDB's driver finds no server
    type: mongo_unreachable
    severity: CRITICAL
    confidence: 0.7
    patterns:
      # The older Node driver, and those of Ruby, PHP and Go
      - 'no valid (seed servers|replicaset members)|no primary (server available|found in replicaset)|no mongos prox(y|ies)|server instance pool was destroyed|Mongo::Error::(NoServerAvailable|Socket(Timeout)?Error|ConnectionUnavailable)|MongoDB\\Driver\\Exception\\Connection(Timeout)?Exception|connection\(\S+\) (incomplete read|socket was unexpectedly closed)|InterruptedAtShutdown|ShutdownInProgress'
    examples: ['Mongo::Error::NoServerAvailable: No primary server is available in cluster']
    counterExamples: ['Mongo::Error::OperationFailure: E11000 duplicate key error']

  - id: webdriver-silent
    name: A browser's driver does not answer
    type: cdp_disconnect
    confidence: 0.68
    patterns:
      - 'WebDriverCurlException|Timed out receiving message from renderer|HTTP request to the remote WebDriver server .* timed out|Ferrum::(DeadBrowser|ProcessTimeout)Error|Increase the .protocolTimeout|Failed to decode response from marionette|Tried to run command without establishing a connection'
    examples: ["Network.enable timed out. Increase the 'protocolTimeout' setting"]
    counterExamples: ['Navigation timeout of 30000 ms exceeded']

  - id: socket-missing
    name: The socket of a local server is not there
    type: network_partition
    autoHealSafe: true
    confidence: 0.86
    patterns:
      - '\[2002\] No such file or directory|dial unix \S+ connect: no such file|connect ENOENT |Error 2 connecting to|(on|through|domain) socket .*No such file or directory|Cannot connect to the Docker daemon'
    examples: ['SQLSTATE[HY000] [2002] No such file or directory']
    counterExamples: ['open app.conf: no such file or directory']

  - id: broker-connection-lost
    name: The connection to a cache or broker failed
    type: network_partition
    autoHealSafe: true
    confidence: 0.6
    patterns:
      # Redis: redis-py, ioredis, node-redis, Jedis, Lettuce, Redisson, StackExchange.Redis, Ruby, PHP
      - 'redis\.exceptions\.(ConnectionError|BusyLoadingError)|Connection closed by (the )?(server|peer|remote)|Timeout connecting to server|Error -?\d+ (connecting to|while writing to socket)|Reached the max retries per request limit|Stream isn.t writeable|Socket closed unexpectedly|Failed to refresh slots cache|All (sentinels are unreachable|the root nodes are unavailable)|The client is offline|(^|: )Connection is closed\.$|Redis connection (to \S+ failed|(gone|lost))|Redis is loading the dataset|\b(CLUSTERDOWN|MASTERDOWN)\b|MasterNotFoundError'
      - '(Jedis|Redis|WriteRedis)Connection(Failure)?Exception|(Unable|not possible) to connect to (the )?Redis|No connection is (active/)?available to service|Currently not connected\. Commands are rejected|Redis(Client)?::(CannotConnect|Connection)Error|read error on connection|Redis server \S* ?went away|Error while (reading line from|writing bytes to) the server|Dalli::(RingError|NetworkError)|MemcacheUnexpectedCloseError|memcache: (no servers|connect timeout)'
      # AMQP: pika, py-amqp and Celery, amqplib, the Java, .NET, Ruby and PHP clients
      - 'StreamLostError|AMQP(Connection(Closed)?(Error|Exception)|ConnectException|Heartbeat\w+|IOException)|ConnectionClosedByBroker|CONNECTION.FORCED|Connection to broker lost|Cannot connect to (amqp|redis)|Server unexpectedly closed connection|Too many heartbeats missed|Missed server heartbeat|MissedHeartbeatException|(^|: )Heartbeat timeout|Socket closed abruptly|(^|: )Unexpected close\W*$|BrokerUnreachableException|None of the specified endpoints were reachable|Could not establish TCP connection to|Bunny::(TCPConnectionFailed|NetworkFailure)|Broken pipe or closed connection|kombu\.exceptions\.OperationalError'
      # Kafka: the Java client, librdkafka, kafka-python, KafkaJS, Sarama. NATS and MQTT.
      - 'Broker may not be available|Node may not be available|Bootstrap broker .* disconnected|Broker transport failure|brokers are down|All broker connections are down|NoBrokersAvailable|kafka\.common\.errors\.(Disconnect|Network)Exception|Failed to update metadata after|Timed out waiting for a node assignment|Channel was inactive for too|Could not connect to broker URL|Kafka(JS)?Connection(Closed)?Error|run out of available brokers|kafka: broker not connected|nats: (no servers available|stale connection)|client is not currently connected'
    unless: [*wrong-login, 'ACCESS.REFUSED|\b(WRONGPASS|NOAUTH)\b']
    examples:
      - 'redis.exceptions.ConnectionError: Connection closed by server.'
      - 'MaxRetriesPerRequestError: Reached the max retries per request limit (which is 20).'
      - 'No connection is active/available to service this operation: GET cart'
      - "pika.exceptions.StreamLostError: Transport indicated EOF"
      - 'kafka: client has run out of available brokers to talk to'
    counterExamples: ['AMQPConnectionError: ACCESS_REFUSED - Login was refused']

  - id: http-connection-lost
    name: The connection to another service failed
    type: network_partition
    autoHealSafe: true
    confidence: 0.6
    patterns:
      # urllib3, httpx, aiohttp, undici, net/http, gRPC
      - 'RemoteDisconnected|requests\.exceptions\.ConnectionError|Connection was closed before we received|Connection (aborted|broken)\b|Server ?Disconnected|peer closed connection without sending|httpx\.(Connect|Read)Error|ClientConnectorError|Connect call failed|other side closed|ERR_HTTP2_GOAWAY_SESSION|server sent GOAWAY|http2: client connection lost|server closed idle connection|(Get|Post|Put|Patch|Delete) "\S+": (unexpected )?EOF|while waiting for connection \(Client\.Timeout|transport is closing|code = Unavailable|\b14 UNAVAILABLE|StatusCode(\.|=")UNAVAILABLE|StatusRuntimeException: UNAVAILABLE'
      # Apache HttpClient, OkHttp, Reactor Netty, .NET, Ruby, cURL
      - 'NoHttpResponseException|unexpected end of stream on|Connection prematurely closed|header parser received no bytes|java\.net\.ConnectException|The response ended prematurely|An error occurred while sending the request|The underlying connection was closed|No such host is known|Net::OpenTimeout|Failed to open TCP connection|Faraday::ConnectionFailed|cURL error (6|7|52|56)\b|Empty reply from server|Resolving timed out|php_network_getaddresses'
      - '\b(connect|connection) time-?out( expired| error|\W*$| after| of)|connection (to \S+ )?(was |has been )?(lost|dropped|closed unexpectedly|unexpectedly closed)\b|lost (the )?connection (to|with)|(^|: )(Connection|Network) error\.?$'
    unless: &hung-up 'ClientAbortException|ClientDisconnect|AsyncRequestNotUsable|client (has )?(prematurely )?(closed|disconnected|aborted|hung up|went away|reset)|(data|response|read|reading|write|writing) (from|to) (the )?client\b|connection to client lost|by (the )?client\b|reading client|client request (body|headers|line)|during processing of request from|Error processing request\W*$|request aborted|uwsgi_response_write|TLS handshake error from|Aborted connection \d+ to db'
    examples:
      - "ConnectionError: ('Connection aborted.', RemoteDisconnected())"
      - 'rpc error: code = Unavailable desc = transport is closing'
      - 'org.apache.http.NoHttpResponseException: stock:8080 failed to respond'
      - 'cURL error 52: Empty reply from server'
    counterExamples: ['FATAL: connection to client lost', 'ClientDisconnect: connection lost']

  # On their own, these words are as often a client that hung up.
  - id: driver-connection-closed
    name: A connection closed under a database's or broker's driver
    type: network_partition
    autoHealSafe: true
    confidence: 0.6
    patterns:
      - 'Broken ?pipe|\bEPIPE\b|\b(connection|socket) (is |was |has been )?(already )?closed|closed (network )?connection|(unexpected |: )EOF\b|EOFException|ClosedChannelException|end of file reached|Unexpected end of stream|connection is not open|ConnectionNotEstablished'
    onlyWith: 'redis|jedis|lettuce|postgres|psycopg|asyncpg|\bpq:|\bpgx|pgconn|npgsql|mysql|mariadb|sqlalchemy|django\.db|jdbc|SQLException|SqlClient|hikari|ActiveRecord|SQLSTATE|amqp|rabbit|pika|kombu|kafka|\bnats\b|memcache|:(5432|3306|6379|5672|9092|11211)\b'
    unless: [*hung-up, 'while parsing|syntax|\bJSON\b']
    examples: ['write tcp 10.0.0.2:41000->10.0.0.3:5432: write: broken pipe', 'java.sql.SQLException: Connection is closed']
    counterExamples: ['BrokenPipeError: [Errno 32] Broken pipe']

  - id: upstream-unreachable
    name: A proxy cannot reach the service behind it
    type: network_partition
    autoHealSafe: true
    confidence: 0.86
    patterns:
      - 'connect\(\) (to \S+ )?failed \((2|111|113|61|101|110): .*upstream|no live upstreams|upstream prematurely closed|(recv|readv|writev|send)\(\) failed .* (from|to|reading) upstream|upstream timed out .*while connecting to upstream|could not be resolved \(\d+: |upstream server temporarily disabled'
      # Envoy, HAProxy, Apache, Caddy
      - 'upstream connect error or disconnect|no healthy upstream|(backend|proxy) \S+ has no server available|Server \S+/\S+ is DOWN|\bAH0(0957|1114|1079|1102|0959|0940): |no upstreams available'
    examples:
      - '*7 connect() failed (111: Connection refused) while connecting to upstream, client: 10.0.0.9'
      - '*7 connect() to unix:/run/app.sock failed (2: No such file or directory) while connecting to upstream'
      - '*7 no live upstreams while connecting to upstream'
      - 'backend shop has no server available!'
    counterExamples: ['client prematurely closed connection, so upstream connection is closed too']
