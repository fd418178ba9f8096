# Faults that a restart alone does not cure.
signatures:
  - id: port-in-use
    name: Another process holds the port
    type: port_in_use
    autoHealSafe: true
    confidence: 0.9
    patterns:
      - '\bEADDRINUSE\b|Address (already )?in use|AddressInUseException|PortInUseException|Connection in use: |\bport (\S+ )?(is |was )?(already (in use|allocated|being used)|in use\b)|Only one usage of each socket address|still could not bind\(\)|Failed to bind to \S+:\d+$|There is already a server bound to|unix socket is in use|Is another postmaster already running on port|Another FPM instance seems to already listen'
    unless: '(e-?mail|MAC|wallet) address|already in use: connect|connect EADDRINUSE|trying another'
    examples:
      - 'Error: listen EADDRINUSE: address already in use :::3000'
      - "Connection in use: ('127.0.0.1', 8000)"
      - 'Web server failed to start. Port 8080 was already in use.'
    counterExamples: ['That email is already in use', 'Email address already in use', 'Port 5173 is in use, trying another one...']

  - id: stale-lock
    name: A pid or lock file keeps the program from starting
    type: stale_lock
    autoHealSafe: true
    confidence: 0.9
    patterns:
      # PostgreSQL, gunicorn, Celery, Rails, PgBouncer, MongoDB, MySQL, Kafka, Lucene, LevelDB
      - '\b(pid|lock) ?file\W+(\S+ )?(already exists|exists\b|is stale|found, )|Already running on PID|A server is already running|stale (pid|lock)|Unable to (lock (the lock file|\./ibdata1)|create/open the lock file)|old lock file|DBPathInUse|Another process with pid \d+ is using unix socket|Failed to acquire lock on file \.lock|LockObtainFailedException|failed to obtain node locks|(IO error: |While )lock (file: )?\S+/LOCK|lock DB directory|Cannot acquire directory lock|pre-existing shared memory block|Locked by another process|Could not set lock on file|Could not get lock /|Another instance (of \S+ )?is already running'
      # Git, Chromium, X, Liquibase, Flyway, Knex
      - '\.(lock|pid)\W{1,3} ?File exists|File exists\W+\S+\.(lock|pid)\b|EEXIST.*\.(lock|pid)\b|Another git process seems to be running|profile appears to be in use by another|Server is already active for display|Could not acquire change log lock|Migration table is already locked|(remove|delete) (the )?(\S+\.(pid|lock)\b|(pid|lock) ?file)'
    unless: 'Permission denied|Read-only file system|No space left|(failed to|could not|cannot|unable to) (remove|delete)|stale \w+( file)?\W+removing|Removing stale|(yarn|poetry|Cargo|Gemfile|composer|uv)\.lock'
    examples:
      - 'FATAL: lock file "postmaster.pid" already exists'
      - "Error: Already running on PID 812 (or pid file 'app.pid' is stale)"
      - 'ERROR: Pidfile (celerybeat.pid) already exists.'
      - "fatal: Unable to create '/srv/app/.git/index.lock': File exists."
    counterExamples: ['could not create lock file "postmaster.pid": Permission denied', 'stale pidfile, removing']

  - id: certificate-expired
    name: A certificate has expired
    type: certificate_expired
    autoHealSafe: true
    confidence: 0.92
    patterns:
      - 'certificate (\S+ )?(has |is |was )?expired|expired (\w+ )?certificate|CERT_HAS_EXPIRED|CertificateExpired|certificate_expired|ERR_CERT_DATE_INVALID|SEC_E(RROR)?_(EXPIRED_CERTIFICATE|CERT_EXPIRED)|\bNotTimeValid\b|PKIX path validation failed.*validity check failed|invalid peer certificate: \w*Expired|certificate is not within its validity period|certificate for \S+ (has )?expired'
    unless: 'current time \S+ is before'
    examples:
      - '[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: certificate has expired (_ssl.c:1006)'
      - 'x509: certificate has expired or is not yet valid: current time 2026-02-01T00:00:00Z is after 2026-01-31T00:00:00Z'
      - 'The remote certificate is invalid because of errors in the certificate chain: NotTimeValid'
    counterExamples: ['certificate verify failed: self-signed certificate']

  - id: server-config-invalid
    name: A server refuses its configuration file
    type: config_error
    autoHealSafe: true
    confidence: 0.8
    patterns:
      - '(unknown (directive|log format|\S+ variable)|unexpected ("|end of file)|invalid (parameter|number of arguments|value|port|host)|directive .*(is not terminated|has no opening|is not allowed here|is duplicate)|duplicate (location|upstream|listen|default server)).* in \S+:\d+$|configuration file \S+ test failed'
      # Apache, HAProxy, Redis, PostgreSQL, MySQL
      - 'Syntax error on line \d+ of /|Fatal errors found in configuration|FATAL CONFIG FILE ERROR|configuration file \S+ contains errors|syntax error in file \S+ line \d+|unknown variable .[\w-]+=|Found option without preceding group'
    examples:
      - 'unknown directive "listn" in /etc/nginx/nginx.conf:21'
      - 'directive "root" is not terminated by ";" in /etc/nginx/sites-enabled/shop:7'
      - 'AH00526: Syntax error on line 9 of /etc/apache2/ports.conf:'
    counterExamples: ['syntax error at or near "SELEC"']
