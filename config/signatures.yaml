# How libraries word their errors. docs/recognition.md explains each key; `lazarus validate` runs
# the examples. Confidence: 0.95 a cause in itself, 0.9 a library's own words, 0.8 common words,
# below 0.7 a symptom that anything more telling outranks.
signatures:
  # Browsers
  - id: SIG-001
    name: CDP Connection Lost
    type: cdp_disconnect
    requiredContext: [chromePid]
    autoHealSafe: true
    suggestedAction: CDP_RECONNECT
    confidence: 0.85
    inFrames: false
    patterns:
      - '(^|(error|exception): )WebSocket connection closed( unexpectedly)?\W*$|(\bCDP|DevTools|\bChrom).*WebSocket connection closed|WebSocket connection closed.*(\bCDP|DevTools|Chrom|:9222|Runtime\.evaluate)'
      - 'Protocol error.*Runtime\.evaluate(.*(closed|disconnect|detached)|\)?\W*$)'
      - '(^|^\w*(error|exception): |\bCDP.*)No node with given id found'
    unless: 'Protocol error \(DOM\.'
    examples:
      - WebSocket connection closed
      - 'CdpClient: WebSocket connection closed by the remote end'
      - 'Protocol error (Runtime.evaluate): Session closed.'
      - No node with given id found
    counterExamples:
      - 'price feed WebSocket connection closed with code 1000'
      - 'Protocol error (Runtime.evaluate): Object reference chain is too long'
      - 'Protocol error (DOM.describeNode): No node with given id found'

  - id: browser-disconnected
    name: The browser's driver lost its connection
    type: cdp_disconnect
    autoHealSafe: true
    confidence: 0.85
    inFrames: false
    patterns:
      - '\bTarget closed\b|TargetClosed?(Error|Exception)|Target page, context or browser has been closed|Session closed\. Most likely|Protocol error.*(Connection closed|Session (closed|with given id not found))|Connection closed\. Most likely'
      - '\bbrowser (has |was |is )?(been )?(disconnected|closed)\b|browser connection (was )?(closed|lost)|Inspected target navigated or closed'
      - 'not connected to DevTools|chrome not reachable|Unable to receive message from renderer|cannot connect to (chrome|microsoft edge) at|disconnected: (received Inspector\.detached|unable to (connect|send message) to renderer)|invalid session id: session deleted|InvalidSessionIdException'
      - '(\bCDP|DevTools) ?(WebSocket |client |session |socket )?(connection )?(was |is |has been )?(closed|lost|dropped|disconnect|refused|failed|not connected)|(lost|failed to|could not|cannot|unable to) (re)?connect(ion)? to (the )?(CDP|DevTools|Chrom|browser)'
      - 'Failed to fetch browser webSocket URL|connectOverCDP: .*(ECONN|WebSocket error|socket hang up|Timeout)|connect_over_cdp: .*(ECONN|WebSocket error|Timeout)|ECONNREFUSED \S*:9222\b|:9222\b.*refused|refused.*:9222\b'
    examples:
      - 'TargetCloseError: Protocol error (Page.navigate): Target closed'
      - 'Page.goto: Target page, context or browser has been closed'
      - 'org.openqa.selenium.WebDriverException: disconnected: not connected to DevTools'
      - 'Navigation failed because browser has disconnected!'
      - 'dial tcp 127.0.0.1:9222: connect: connection refused'
    counterExamples:
      - 'TimeoutError: Navigation timeout of 30000 ms exceeded'
      - 'Execution context was destroyed, most likely because of a navigation.'

  - id: browser-socket
    name: A socket closed under a browser's driver
    type: cdp_disconnect
    autoHealSafe: true
    confidence: 0.8
    inFrames: false
    patterns:
      - 'WebSocket (is not open|(connection )?(is |was |has been )?(already )?closed|error)|closed the WebSocket connection|websocket: close \d|ConnectionClosed(Error)?\b|(^|: )Connection closed\W*$|socket hang up'
    onlyWith: 'puppeteer|pyppeteer|playwright|chromedp|chrome-remote-interface|go-rod|devtools|\bCDP|(?-i:Cdp[A-Z])'
    examples:
      - "WebSocket is not open: readyState 3 (CLOSED)\n at Chrome.send (/a/node_modules/chrome-remote-interface/lib/chrome.js:9:1)"
      - "The remote party closed the WebSocket connection without completing the close handshake.\n at App.CdpClient.ReceiveAsync()"
    counterExamples: ['WebSocket is not open: readyState 3 (CLOSED)']

  - id: browser-crashed
    name: The browser crashed or did not start
    type: chrome_crash
    autoHealSafe: true
    confidence: 0.9
    inFrames: false
    patterns:
      - '\b(page|target|tab|renderer|browser|chrome|chromium)( process)? (has |was )?crash(ed)?\b|because of page crash|Aw, Snap|render(er)?[ -]process[ -]gone|RESULT_CODE_(KILLED|HUNG)|Inspector\.targetCrashed'
      - '\b(browser|chrome|chromium|renderer|GPU)( process| instance)?( \(?(pid )?\d+\)?)? (exited|died|terminated|closed|was killed) (unexpectedly|abnormally|with (exit )?(code|status|signal):? -?[1-9S])|Chrome instance exited|GPU process isn.t usable'
      - 'Failed to launch (the )?(browser|chrom)|(Chrome|Edge) failed to start|DevToolsActivePort file doesn.t exist|assuming that Chrome has crashed|:FATAL:[\w/]+\.cc[(:]\d+|\b(chrome|chromium)\S*: segfault at'
    examples:
      - 'Error: Page crashed!'
      - 'unknown error: session deleted because of page crash'
      - 'chrome failed to start: exit status 1'
      - "[7:7:0105/120000.1:FATAL:gpu_data_manager_impl_private.cc(440)] GPU process isn't usable. Goodbye."
    counterExamples: ['Chrome exited with code 0', 'Failed to upload the crash report']

  - id: session-expired
    name: A login or its token has expired
    type: session_expired
    autoHealSafe: true
    confidence: 0.8
    inFrames: false
    patterns:
      - '\b(session|login|token|jwt|cookies?|credentials?|authentication)( token| cookie)?[ _-](has |is |have |are |was )?(been )?(expired|no longer valid)|\bsession (has )?timed out|\b(session|token) (is )?(invalid|revoked) or (has )?expired|expired (or (invalid|revoked) )?(session|(access |refresh |auth |bearer )?token|jwt)'
      - '(Token|Session)Expired|Expired(Token|Jwt|Signature)|Signature has expired|IDX10223|AADSTS(70008|700082|50173)\b|token included in the request is expired|(redirected to|redirect to) (the )?(login|sign-?in) page'
    unless: 'zookeeper|KeeperErrorCode|kafka|Mongo|etcd|consul|neo4j|spanner|(continuation|page|reset|csrf) token'
    examples:
      - 'TokenExpiredError: jwt expired'
      - 'Your session has expired. Please log in again.'
      - 'jwt.exceptions.ExpiredSignatureError: Signature has expired'
      - 'IDX10223: Lifetime validation failed. The token is expired.'
      - 'io.jsonwebtoken.ExpiredJwtException: JWT expired at 2026-01-05T12:00:00Z'
      - 'token has invalid claims: token is expired'
    counterExamples: ['KeeperErrorCode = Session expired for /locks', 'x509: certificate has expired']

  # Models
  - id: SIG-002
    name: Model Context Length Exceeded
    type: model_context_length
    requiredContext: [agentName]
    autoHealSafe: true
    suggestedAction: MODEL_FALLBACK
    confidence: 0.9
    inFrames: false
    patterns:
      - 'maximum (context|prompt) length|context[ _](length|window|size|limit)[ _](is |was |has been )?(exceed|overflow|full)|Context(Window|Length)(Exceeded|Overflow)|\bcontext overflow|ContextOverflowError'
      - '(exceed(s|ed)?|(greater|longer|larger) than|overflows|too (long|large) for) (the |this |its )?(model.?s? )?(available |max(imum)? |allowed )*(context[ _](window|length|size|limit)|model (length|token limit))'
      - '\bprompt (is |was )?too long|input is too long for|input token count.*exceeds|prompt token count of \d+ exceeds|reduce the length of the (messages|prompt)|input tokens exceed|too large for model with|tokens \+ .max_new_tokens. must be|exceeds? max_model_len'
      - '(^|: )too many (input |total text )?tokens(\W*$|[.:,] (max|the |limit|\d)| in (the )?(prompt|request|input|context))'
    unless: 'ThrottlingException|tokens per min|\bpars(er|ing) too many'
    examples:
      - "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens"
      - 'prompt is too long: 210000 tokens > 200000 maximum'
      - 'ValidationException: Input is too long for requested model.'
      - 'The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).'
      - 'the request exceeds the available context size, try increasing it'
      - Too many tokens
    counterExamples:
      - 'ThrottlingException: Too many tokens, please wait before trying again.'
      - 'context deadline exceeded'
      - 'too many tokens on line 3'

  - id: model-rate-limit
    name: The model's provider limits or sheds requests
    type: model_rate_limit
    autoHealSafe: true
    confidence: 0.9
    inFrames: false
    patterns:
      - '\b(rate_limit_error|overloaded_error|insufficient_quota)\b|You exceeded your current quota|Rate limit reached for \S+ (in organization|on )|\b(tokens|requests) per (min|day) \([TR]P[MD]\)|(input|output) tokens per minute|Too many tokens(,| per day,) please wait|exceeded (the )?(token|call) rate limit|\bmodel is (currently )?overloaded'
    examples:
      - '429 {"type":"error","error":{"type":"rate_limit_error"}}'
      - 'Rate limit reached for gpt-4o in organization org-1 on tokens per min (TPM)'
      - '503 UNAVAILABLE. The model is overloaded. Please try again later.'
    counterExamples: ['API rate limit exceeded for installation ID 7']

  - id: model-429
    name: Too many requests to a model
    type: model_rate_limit
    autoHealSafe: true
    confidence: 0.8
    inFrames: false
    patterns:
      - 'rate[ _-]?limit(ed|Error|Exception|[ _](was |has been |is )?(exceeded|reached|hit|error))|(exceed(ed|s)?|hit|reached) .*rate limit|Too ?Many ?Requests|(code|status|HTTP|error)\W{1,4}[45]29\b|^[45]29 |RESOURCE_?EXHAUSTED|Resource (has been )?exhausted|ThrottlingException|quota exceeded|\bOverloaded(Error)?\b'
    onlyWith: &model 'openai|anthropic|claude|\bgpt-|gemini|generativelanguage|generative-?ai|genai|vertex_?ai|aiplatform|bedrock|InvokeModel|Converse(Stream)? operation|litellm|ollama|openrouter|\bgroq|mistral|cohere\b|deepseek|\bllm|\bAI_[A-Z]\w+Error|ai-sdk|chat/completions|generate_?content|\b(model|provider) (request|call|response|api|provider)|for model\b'
    unless: 'larger than max|disk quota|OOM when|out of memory'
    examples:
      - 'openai.RateLimitError: Error code: 429'
      - 'POST "https://api.anthropic.com/v1/messages": 429 Too Many Requests'
      - 'An error occurred (ThrottlingException) when calling the InvokeModel operation'
    counterExamples: ['429 Too Many Requests for url: https://shop.example.com/items']

  - id: model-timeout
    name: The model did not answer in time
    type: model_timeout
    autoHealSafe: true
    confidence: 0.85
    inFrames: false
    patterns:
      - '\bAPI(Connection)?TimeoutError|ModelTimeoutException|litellm\.(exceptions\.)?Timeout|openai\.error\.Timeout|\b(model|llm|completion|inference)( request| call| response| stream)? (has )?(timed out|timeout\b)|(timed out|timeout) (while )?waiting for (the )?(model|llm)( response| to respond|\W*$)'
    examples: ['openai.APITimeoutError: Request timed out.', 'Model request timed out after 60s']
    counterExamples: ['Request timed out']

  - id: model-slow
    name: A request to a model timed out
    type: model_timeout
    autoHealSafe: true
    confidence: 0.75
    inFrames: false
    patterns:
      - 'timed[ -]out|Timeout(Error|Exception)|(Read|Connect|Headers|Body|Gateway|Request|idle) ?Time-?out|deadline[ _]?exceeded|Timeout (of \S+ (seconds )?)?(exceeded|elapsing)|exceeded the configured timeout|due to timeout|ETIMEDOUT|timeout_error'
    onlyWith: *model
    unless: '\b(tool|command|MCP|navigation|selector|lock|query)\b.*tim(ed ?|e)out|TimeoutExpired|mongo|redis|postgres|\bsql'
    examples:
      - 'Post "https://api.openai.com/v1/chat/completions": context deadline exceeded'
      - "HTTPSConnectionPool(host='api.anthropic.com', port=443): Read timed out."
      - "java.net.SocketTimeoutException: timeout\n at com.openai.client.OkHttpClient.execute(OkHttpClient.kt:47)"
    counterExamples: ['Get "https://example.com": context deadline exceeded', 'claude: command timed out']

  # Databases
  - id: SIG-003
    name: MongoDB Connection Timeout
    type: mongo_unreachable
    severity: CRITICAL
    autoHealSafe: false
    suggestedAction: ESCALATE
    confidence: 0.9
    inFrames: false
    patterns:
      - '\bMongo(ose)?(Network(Timeout)?|ServerSelection|Timeout|TopologyClosed|NotConnected|PoolCleared)Error|Mongo(Socket\w*|Connection(PoolPaused)?|Timeout|NodeIsRecovering)Exception|ServerSelectionTimeoutError|pymongo\.errors\.(AutoReconnect|NetworkTimeout|ConnectionFailure)'
      - 'server selection (error|timeout|timed out)|ms selecting a server using|while waiting (for a server that matches|to connect\. Client view)|No suitable servers found|ReplicaSetNoPrimary|No (replica set members|primary) (found|available|match)|Could not connect to any servers in your MongoDB|\(\). buffering timed out after|Topology (is closed|was destroyed)|no reachable servers|\b(querySrv|queryTxt) E[A-Z]+ \S*mongo'
      - '(ECONN(REFUSED|RESET)|ETIMEDOUT|EHOSTUNREACH|refused|timed out|failed to connect|couldn.t connect).*\b2701[789]\b|:2701[789]\b.*(refused|timed out|timeout|unreachable|reset|closed|no route)'
      - '\bmongo(db|d)?:? (server |connection )+(is |was )?(timeout|timed out|refused|lost|failed|closed|unreachable|down)|\bmongo(db)? is (unreachable|down|unavailable)|(connection|connect|connecting) to (the )?mongo(db)?\b.*(timeout|timed out|refused|lost)|(failed to|cannot|could not|unable to) (connect to|reach) (the )?mongo|connection timeout.*mongo'
    unless: 'auth(entication)? ?(failed|error)|bad auth|unable to authenticate|MongoSecurityException|MongoParseError'
    examples:
      - 'MongoNetworkError: connection 4 to 10.0.0.5:27017 closed'
      - 'connect ECONNREFUSED 127.0.0.1:27017'
      - 'MongoDB connection timeout after 30000ms'
      - 'pymongo.errors.ServerSelectionTimeoutError: db:27017: [Errno -2] Name or service not known'
      - 'System.TimeoutException: A timeout occurred after 30000ms selecting a server using CompositeServerSelector'
      - 'server selection error: context deadline exceeded, current topology: { Type: Unknown }'
      - "com.mongodb.MongoSocketOpenException: Exception opening socket\nCaused by: java.net.ConnectException: Connection refused"
    counterExamples:
      - 'Connection terminated due to connection timeout'
      - 'MongoServerError: E11000 duplicate key error'
      - 'MongoNetworkError: failed to connect to server [db:27017] on first connect [MongoError: Authentication failed.]'

  # Agents, tasks and tools
  - id: SIG-004
    name: Decision Bug Detected
    type: decision_bug
    requiredContext: [decisionId]
    autoHealSafe: false
    suggestedAction: REPORT_TO_FORGEWRIGHT
    confidence: 0.9
    patterns: ['DECISION_\d{3}.*implementation error', 'ConsultationLog.*validation failed']
    examples: ['DECISION_012 has an implementation error', 'ConsultationLog schema validation failed']
    counterExamples: ['DECISION_012 implementation complete']

  - id: agent-crashed
    name: An agent's process ended
    type: agent_crash
    autoHealSafe: true
    confidence: 0.65
    inFrames: false
    patterns:
      - '(^|[^\w-])(sub-?)?agent (\S+ )?(process )?(has )?(crash(ed)?\b|died|panicked|(exited|terminated|stopped) (unexpectedly|abnormally)|exited with (exit )?(code|status) -?[1-9]|was killed|stopped responding)|AgentCrash|(Claude Code|opencode) process (exited with code [1-9]|terminated by signal)'
    examples: ['Agent builder crashed', 'Claude Code process exited with code 1']
    counterExamples: ['agent builder exited with code 0', 'ssh-agent died']

  - id: task-failed
    name: A task failed
    type: task_failure
    autoHealSafe: true
    confidence: 0.5
    inFrames: false
    patterns:
      - '\bTask \S+ raised unexpected|MaxRetriesExceededError|WorkerLostError|TimeLimitExceeded|job stalled more than allowable|(^|: )(background |delegated )?task (\S+ |execution )?failed\b|TaskFailed(Error|Exception)'
    examples: ['Task shop.bill[1f2e] raised unexpected: KeyError(3)', 'Background task bg_12 failed']
    counterExamples: ['A task was canceled.', "Execution failed for task ':app:compileJava'."]

  - id: no-route
    name: Nothing can take a task
    type: routing_failure
    autoHealSafe: true
    confidence: 0.8
    inFrames: false
    patterns:
      - 'No (valid )?(route|agent|handler) (found |registered )?for task|Routing decision.*(failed|invalid)|Target (agent|tool) (\S+ )?(does not exist|not found)|Received unregistered task|celery\.exceptions\.NotRegistered|Unknown agent( type)?:'
    examples: ['No valid route found for task type: export', "Received unregistered task of type 'a.b'."]
    counterExamples: ['No route to host', 'No route found for "GET /favicon.ico"']

  - id: tool-timeout
    name: A tool or command ran out of time
    type: tool_timeout
    autoHealSafe: true
    confidence: 0.8
    inFrames: false
    patterns:
      - 'TimeoutExpired|Command .\S.*. timed out after|\btool (\S+ )?(timed out|timeout\b)|(^|: )script (\S+\.\w+ |execution )?timed out|\bspawn(Sync)? \S+ ETIMEDOUT'
    examples: ["Command '['git', 'fetch']' timed out after 30 seconds", 'spawnSync /bin/sh ETIMEDOUT']
    counterExamples: ['RedisCommandTimeoutException: Command timed out after 1 minute(s)']

  - id: script-failed
    name: A script failed or cannot be read
    type: script_failure
    autoHealSafe: true
    confidence: 0.5
    inFrames: false
    patterns:
      - '\b(IndentationError|TabError):|SyntaxError: invalid syntax|\.sh: line \d+: (syntax error|\S+ unbound variable)|\bscript \S+\.\w+ (failed|exited with (code|status) [1-9])'
    examples: ['IndentationError: unexpected indent', 'Script sync.py exited with code 2']
    counterExamples: ['Script error.']

  - id: job-missed
    name: A scheduled job did not start
    type: job_missed
    autoHealSafe: true
    confidence: 0.9
    inFrames: false
    patterns: ['Run time of job .* was missed by|Missed scheduled time to start a job|too many missed start times']
    examples: ['Run time of job "backup" was missed by 0:05:00']
    counterExamples: ['missed heartbeat from celery@b']

  # Only a supervisor's verdict counts. One who is refused a connection is not the one who is down.
  - id: service-failed
    name: A supervisor reports a dead service
    type: service_down
    autoHealSafe: true
    confidence: 0.65
    inFrames: false
    patterns:
      - '\.service: (Failed with result|Main process exited, code=(killed|dumped|exited, status=[1-9])|Start request repeated too quickly|Watchdog timeout)|\.service entered failed state|entered FATAL state|\(exit status \d+; not expected\)|Back-off restarting failed container|CrashLoopBackOff|Liveness probe failed|too many unstable restarts|The .* service terminated unexpectedly'
    examples: ["web.service: Failed with result 'exit-code'.", 'gave up: web entered FATAL state']
    counterExamples: ['connect ECONNREFUSED 127.0.0.1:8080', '503 Service Unavailable']

  # Memory and disk. Where a server says that it is full, the reporter is not the one to heal.
  - id: server-memory
    name: A server that the reporter uses is out of memory
    type: memory_exhausted
    autoHealSafe: false
    inFrames: false
    patterns:
      - 'OOM command not allowed|psycopg2?\.errors\.OutOfMemory|(PSQLException: ERROR|pq): out of memory|Memory limit \(\w+( \w+)?\) exceeded|model requires more system memory'
    examples: ["OOM command not allowed when used memory > 'maxmemory'."]
    counterExamples: ['maxmemory is set to 2gb']

  - id: out-of-memory
    name: Out of memory
    type: memory_exhausted
    severity: CRITICAL
    autoHealSafe: true
    inFrames: false
    patterns:
      - '\bout of memory\b|(^|[^+\w])OutOfMemory(Error|Exception)?\b|\b_?(Array)?MemoryError\b|InsufficientMemoryException|\bENOMEM\b|(Cannot|can.t|could not) allocate memory|std::bad_alloc|memory allocation of \d+ bytes failed|Array buffer allocation failed|Unable to allocate [\d.]+ [KMGT]iB'
      - '\bOOM[ -]?Killed\b|oom-kill|killed by the OOM|OOM when allocating|Reached heap limit|Ineffective mark-compacts|ERR_WORKER_OUT_OF_MEMORY|GC overhead limit exceeded|insufficient memory (for|to continue)|not enough memory|Allowed memory size of \d+ bytes exhausted|Memory quota (vastly )?exceeded|paging file is too small'
    unless: 'OOMKilled\W{1,4}false|\b(no|not( an?)?) out of memory|static TLS block'
    examples:
      - 'FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory'
      - MemoryError
      - "Exception of type 'System.OutOfMemoryException' was thrown."
      - 'fatal error: runtime: out of memory'
      - 'java.lang.OutOfMemoryError: Java heap space'
    counterExamples:
      - 'RangeError: Maximum call stack size exceeded'
      - 'Picked up JAVA_TOOL_OPTIONS: -XX:+HeapDumpOnOutOfMemoryError'
      - 'invalid memory address or nil pointer dereference'
      - '"OOMKilled": false'

  - id: server-disk
    name: A server that the reporter uses is out of disk space
    type: disk_full
    autoHealSafe: false
    inFrames: false
    patterns:
      - 'psycopg2?\.errors\.DiskFull|could not extend file .*No space|flood[ -]stage (disk )?watermark|\bInsufficient Storage\b|XMinioStorageFull|OutOfDiskSpace'
    examples: ['pq: could not extend file "base/1/2": No space left on device']
    counterExamples: ['low disk watermark is set to 85%']

  - id: disk-full
    name: The disk is full
    type: disk_full
    severity: CRITICAL
    autoHealSafe: true
    inFrames: false
    patterns:
      - '\b(ENOSPC|EDQUOT|SQLITE_FULL|ERROR_DISK_FULL|0x80070070)\b|No space left on (the )?device|\bdisk (is )?full\b|Dis[kc] quota exceeded|(not enough|insufficient|out of|no) (free )?(disk|storage) space|not enough (free )?space (on|in) |don.t have enough free space'
    unless: 'file watchers|inotify|ENOSPC.*\bwatch\b|\bwatch .*ENOSPC|semget|shmget|sem_open'
    examples:
      - 'Error: ENOSPC: no space left on device, write'
      - 'sqlite3.OperationalError: database or disk is full'
      - 'System.IO.IOException: There is not enough space on the disk.'
      - 'write /var/lib/app/wal: disk quota exceeded'
      - "java.lang.RuntimeException: Task 7 failed\nCaused by: java.io.IOException: No space left on device"
    counterExamples: ['ENOSPC: System limit for number of file watchers reached']

  # Files, settings and data
  - id: permission-denied
    name: The system refused access
    type: permission_denied
    autoHealSafe: true
    confidence: 0.9
    inFrames: false
    patterns:
      - '\b(EACCES|EPERM)\b|permission[ _]?denied|\bPermissionError\b|Operation not permitted|access ?(is |was )?denied|Access to the (path|registry key) .* is denied|UnauthorizedAccessException|AccessControlException|forbidden by its access permissions'
      - 'insufficient[ _]?(permissions?|privileges?)|(not|n.t) have (the |sufficient |required )*permissions?\b|not authorized (to|on) |is forbidden: User|Resource not accessible by|AuthorizationPermissionMismatch|permission was denied'
    examples:
      - "EACCES: permission denied, open '/etc/app/key'"
      - 'PermissionError: [WinError 5] Access is denied'
      - "Access to the path 'C:\\data' is denied."
      - 'chown /data: operation not permitted'
      - 'java.nio.file.AccessDeniedException: /var/log/app'
    counterExamples:
      - 'PermissionError: [WinError 32] The process cannot access the file because it is being used by another process'
    unless: 'being used by another process'

  - id: credentials-refused
    name: A service refused the credentials
    type: permission_denied
    autoHealSafe: true
    confidence: 0.65
    inFrames: false
    patterns:
      - '\b403\W{1,3}(Client Error: )?Forbidden|password authentication failed|Login failed for user|\b(WRONGPASS|NOAUTH)\b|(Incorrect|Invalid)[ _](x-)?API[ _-]key|API key not valid|\bauthentication_error\b'
    examples: ['403 Client Error: Forbidden for url: /a', 'FATAL: password authentication failed for user "app"']
    counterExamples: ['processed 403 rows']

  - id: missing-dependency
    name: A module, library or program is not installed
    type: missing_dependency
    autoHealSafe: true
    inFrames: false
    patterns:
      - 'ModuleNotFoundError|No module named|ImportError: (cannot import name|DLL load failed|Missing optional dependency)|(DistributionNotFound|PackageNotFoundError)\b|Cannot find (module|package) |MODULE_NOT_FOUND|Module not found: |Failed to resolve import|Could not locate the bindings file|Could not resolve: .*bun install'
      - 'ClassNotFoundException|NoClassDefFoundError|UnsatisfiedLinkError|No suitable driver found|Could not find or load main class|Could not load file or assembly|DllNotFoundException|Unable to load (DLL|shared library)|specified in the application dependencies manifest|You must install (or update )?\.NET|no required module provides package|missing go\.sum entry'
      - 'cannot open shared object file|error while loading shared libraries|Library not loaded: |version .GLIBC\w*_[\d.]+. not found|command not found|\bsh: (\d+: )?\S+: not found|is not recognized as (an internal or external command|the name of a cmdlet)|executable (file )?not found in|\bspawn(Sync)? \S+ ENOENT|Cannot run program .*error=2,|env: \S+: No such file|Executable doesn.t exist at|Could not find (Chrom(e|ium)|expected browser)|executable needs to be in PATH|Host system is missing dependencies'
    unless: 'Could not initialize class|partially initialized module'
    examples:
      - "Error: Cannot find module 'express'"
      - "ModuleNotFoundError: No module named 'yaml'"
      - "System.IO.FileNotFoundException: Could not load file or assembly 'Dapper'."
      - 'exec: "git": executable file not found in $PATH'
      - 'java.lang.ClassNotFoundException: org.postgresql.Driver'
      - 'Failed to launch the browser process! error while loading shared libraries: libnss3.so'
    counterExamples: ['java.lang.NoClassDefFoundError: Could not initialize class shop.Prices']

  - id: missing-file
    name: A file is missing
    type: missing_file
    autoHealSafe: true
    confidence: 0.85
    inFrames: false
    patterns:
      - '\bENOENT\b|No such file or directory|\b(File|Directory)NotFound(Error|Exception)|NoSuchFileException|Could not find (file|a part of the path)|cannot find the (file|path) specified|(^|: )file (\S+ )?(not found|does not exist)'
    unless: 'dial unix|connect ENOENT|\.sock\b|\.s\.PGSQL|getaddrinfo'
    examples:
      - "ENOENT: no such file or directory, open 'state.json'"
      - "FileNotFoundError: [Errno 2] No such file or directory: 'in.csv'"
      - "Could not find a part of the path '/data/in.csv'."
      - 'open /data/in.csv: no such file or directory'
      - 'java.nio.file.NoSuchFileException: /data/in.csv'
    counterExamples: ['dial unix /run/docker.sock: connect: no such file or directory', '404 Not Found']

  - id: config-invalid
    name: The configuration is not valid
    type: config_error
    autoHealSafe: true
    confidence: 0.8
    inFrames: false
    patterns:
      - '\b(invalid|malformed|bad|corrupt(ed)?) config(uration)?\b|\bconfig(uration)?( file)?( at)?( \S+)? (is (invalid|not valid|malformed)|validation (failed|error)|(parse|syntax) error)|\bconfig(uration)? error|(failed to|unable to|cannot|could not|error( while| in)?) (pars|load|read|validat|unmarshal|decod)\w* (the )?(\S+ )?config(uration)?\b'
      - 'Config(uration)?(Invalid|Json|Parse|Validation|Errors)?(Error|Exception)\b|OptionsValidationException|configparser\.\w+Error|Failed to bind properties under|validation errors? for \w*(Settings|Config)\b|EJSONPARSE|MongoParseError'
      - 'YAML(Parse)?(Exception|Error)|yaml\.(scanner|parser|constructor|composer)\.\w+(Error|Exception)|\byaml: (line \d+|unmarshal errors)|YamlDotNet\.Core\.\w+Exception|TOMLDecodeError|\btoml: line \d+|mapping values are not allowed|nginx: \[emerg\] (unknown directive|unexpected|invalid)'
    examples:
      - 'YAMLException: bad indentation of a mapping entry (4:3)'
      - 'pydantic_core.ValidationError: 2 validation errors for Settings'
      - "System.IO.InvalidDataException: Failed to load configuration from file 'appsettings.json'."
      - 'yaml: line 7: did not find expected key'
      - "Failed to bind properties under 'server.port' to java.lang.Integer"
    counterExamples: ['Loaded configuration from app.yaml']

  - id: config-json
    name: A settings file is not JSON
    type: config_error
    autoHealSafe: true
    confidence: 0.8
    inFrames: false
    patterns:
      - 'JSONDecodeError|Json(Reader|Parse)?Exception|JSON Parse error|in JSON at position|Unexpected end of JSON|is not valid JSON|invalid character .* (looking for|after)'
    onlyWith: '(config|settings|rc|opencode|package)[\w.-]*\.jsonc?\b|(load|read|parse)_?(config|settings)'
    examples: ['SyntaxError: /app/config.json: Unexpected token } in JSON at position 41']
    counterExamples: ['SyntaxError: Unexpected token < in JSON at position 0']

  # Restoring a file does not supply a value that was never there.
  - id: setting-missing
    name: A required setting is missing
    type: config_error
    autoHealSafe: false
    confidence: 0.8
    inFrames: false
    patterns:
      - '\benv(ironment)? ?var(iable)?s? (\S+ )?(is |are |was )?(not (set|defined|found)|missing|required|must be set|undefined)|missing (required )?(\S+ )?(env(ironment)? ?var|config(uration)?\b|settings?\b)|required (key|config\w*|setting) \S+ (is )?missing|(?-i:\b[A-Z]+(_[A-Z]+)+\W? (is not set|must be set))'
      - 'ImproperlyConfigured|Could not resolve placeholder|Failed to configure a DataSource|ConnectionString property has not been initialized|api_key client option must be set|API key is missing|Could not resolve authentication method|Unable to locate credentials'
    examples:
      - 'The OPENAI_API_KEY environment variable is missing or empty'
      - "Could not resolve placeholder 'db.url' in value"
      - 'required key DB_URL missing value'
    counterExamples: ["KeyError: 'name'"]

  - id: invalid-input
    name: Data does not fit its schema
    type: invalid_input
    autoHealSafe: true
    confidence: 0.6
    inFrames: false
    patterns:
      - '\d+ validation errors? for \w|(jsonschema|marshmallow)\.exceptions\.ValidationError|is a required property|must have required property|\bZodError\b|schema validation (failed|error)|MethodArgumentNotValidException|FluentValidation\.ValidationException|Field validation for \S+ failed on'
    examples: ['1 validation error for Order', "data must have required property 'id'"]
    counterExamples: ["TypeError: Cannot read properties of undefined (reading 'id')"]

  - id: data-corrupt
    name: Stored data is damaged
    type: data_corruption
    autoHealSafe: true
    confidence: 0.85
    inFrames: false
    patterns:
      - 'database disk image is malformed|SQLITE_(CORRUPT|NOTADB)|file is not a database|BadZipFile|pickle data was truncated|UnpicklingError|StreamCorruptedException|CorruptIndexException|End of Central Directory record could not be found|zip: not a valid zip file|(checksum|CRC) (mismatch|check failed|verification failed)|invalid page in block|\b(file|database|data|index|archive) (\S+ )?(is|appears to be) corrupt|(file|data) corruption detected'
    examples: ['database disk image is malformed', 'java.io.StreamCorruptedException: invalid stream header']
    counterExamples: ['Unexpected end of JSON input']

  - id: data-lost
    name: Data was lost
    type: data_loss
    severity: CRITICAL
    autoHealSafe: false
    confidence: 0.85
    inFrames: false
    patterns: ['(?-i:\bDATA_LOSS\b)|code = DataLoss|data loss (detected|occurred)|data (may have|has) been lost|BlockMissingException']
    examples: ['rpc error: code = DataLoss desc = segment 4 is gone']
    counterExamples: ['Back up first to avoid data loss']

  # The network: a symptom, until the event says who could not be reached.
  - id: unreachable
    name: Another host cannot be reached
    type: network_partition
    autoHealSafe: true
    confidence: 0.6
    inFrames: false
    patterns:
      - '\b(ENETUNREACH|EHOSTUNREACH|ENETDOWN|EHOSTDOWN|ENOTFOUND|EAI_AGAIN)\b|(network|host) (is )?(unreachable|down)|unreachable (network|host)|No ?route ?to ?host|ERR_(INTERNET_DISCONNECTED|NAME_NOT_RESOLVED|ADDRESS_UNREACHABLE|NETWORK_CHANGED|CONNECTION_(REFUSED|TIMED_OUT|RESET))|network partition'
      - 'Temporary failure in name resolution|Name or service not known|nodename nor servname|getaddrinfo failed|No address associated with hostname|NameResolutionError|\bgaierror\b|no such host|UnknownHostException|Could not resolve host|remote name could not be resolved|could not translate host name|lookup \S+.*(server misbehaving|i/o timeout)|DNS resolution failed'
      - '\b(ECONNREFUSED|ECONNRESET|ETIMEDOUT)\b|Connection ?Refused|actively refused it|connection reset( by peer|\W*$)|ConnectionResetError|forcibly closed by the remote host|socket hang up|\bconnect(ion)? timed out|Connect ?Timeout ?(Error|Exception)|dial tcp .*i/o timeout|TLS handshake timeout|connected party did not properly respond|Failed to establish a new connection|All connection attempts failed'
    examples:
      - 'getaddrinfo EAI_AGAIN api.example.com'
      - 'OSError: [Errno 101] Network is unreachable'
      - 'No connection could be made because the target machine actively refused it.'
      - 'dial tcp 10.0.0.7:5432: i/o timeout'
      - 'java.net.NoRouteToHostException: No route to host'
    counterExamples: ['listen EADDRINUSE: address already in use :::3000', 'Lock wait timeout exceeded']
