# How libraries word their errors. docs/recognition.md explains each key; `lazarus validate` runs
# the examples. Confidence: 0.95 a cause in itself, 0.9 a library's own words, 0.8 common words,
# below 0.7 a symptom that anything more telling outranks. A signature named *-loose only finds the
# right words near each other, so its remedy waits for a person. The folder signatures/ has more.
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
      - 'not connected to DevTools|chrome not reachable|Unable to receive message from renderer|cannot connect to (chrome|microsoft edge) at|disconnected: (received Inspector\.detached|unable to (connect|send message) to renderer)|invalid session id: session deleted|InvalidSessionIdException|NoSuchSession(Error|Exception)|UnreachableBrowserException|DeadBrowserError|(^|: )invalid session id\W*$|BrowserDisconnected|Session with given id not found'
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
      - 'WebSocket (is not open|(connection )?(is |was |has been )?(already )?closed|error)|closed the WebSocket connection|websocket: close \d|ConnectionClosed(Error)?\b|\b(connection|socket|channel|pipe|transport) (is |was |has been )?(already )?(clos(ed|ing)|lost|disposed)|closed (network )?connection|no close frame|socket hang up|Connection to remote host was lost|Broken pipe|\bEPIPE\b|Unexpected server response'
    onlyWith: 'puppeteer|pyppeteer|playwright|chromedp|chrome-remote-interface|go-rod|pychrome|nodriver|rpcc:|devtools|\bCDP|(?-i:Cdp[A-Z])'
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
      - '\b(page|target|tab|renderer|browser|chrome|chromium)( process)?( \(?(pid )?\d+\)?)? (has |was )?crash(ed)?\b|because of page crash|Aw, Snap|render(er)?[ -]process[ -]gone|RESULT_CODE_(KILLED|HUNG)|Inspector\.targetCrashed|(Target|Page|Browser)Crashed|TARGET_CRASHED|STATUS_BREAKPOINT'
      - '\b(browser|chrome|chromium|renderer|GPU)( process| instance)?( \(?(pid )?\d+\)?)? (exited|died|terminated|closed|was killed) (unexpectedly|abnormally|with (exit )?(code|status|signal):? -?[1-9S])|Chrome instance exited|GPU process isn.t usable'
      - 'Failed to launch (the )?(browser|chrom)|(Chrome|Edge) failed to start|DevToolsActivePort file doesn.t exist|assuming that Chrome has crashed|:FATAL:[\w/]+\.cc[(:]\d+|\b(chrome|chromium)\S*: segfault at'
    examples:
      - 'Error: Page crashed!'
      - 'Renderer process (pid 4410) crashed'
      - 'unknown error: session deleted because of page crash'
      - 'chrome failed to start: exit status 1'
      - "[7:7:0105/120000.1:FATAL:gpu_data_manager_impl_private.cc(440)] GPU process isn't usable. Goodbye."
    counterExamples: ['Chrome exited with code 0', 'Failed to upload the crash report']

  - id: browser-aborted
    name: A browser's process died of a signal
    type: chrome_crash
    autoHealSafe: true
    confidence: 0.8
    inFrames: false
    patterns:
      - '\bSIG(SEGV|ABRT|TRAP|BUS|ILL)\b|Received signal \d|\bsig(nal)?[ =](4|5|6|7|11)\b|segfault|Segmentation fault|Trace/breakpoint trap|\btrap (int3|invalid opcode)|dumped core|core dumped|Check failed: |EXC_BAD_ACCESS|ACCESS_VIOLATION|0xc0000005|Faulting application'
    onlyWith: '\bchrom(e|ium)\b|headless.shell|msedge|base::debug::|\b(content|blink)::|:FATAL:'
    examples: ['Process 812 (chrome) of user 1000 dumped core.', "Received signal 6\n#0 0x55d1 base::debug::StackTrace::StackTrace()"]
    counterExamples: ['Process 812 (postgres) of user 70 dumped core.']

  - id: browser-crashed-loose
    name: The browser seems to have crashed
    type: chrome_crash
    confidence: 0.65
    inFrames: false
    patterns:
      - '\b(browser|chrome|chromium|renderer|tab|webview2?|GPU process)\W+(\w+\W+){0,3}(crash(ed|es)?|died|is dead|unresponsive|(exited|quit|closed|terminated) unexpectedly|unexpectedly (exited|quit|closed))\b|\b(crash(ed)?|abnormal)\W+(\w+\W+){0,2}(browser|chrome|chromium|renderer)\b|(unable to|could not|cannot|failed to) (launch|start) (the )?(browser|chrom)'
    unless: 'crash(pad| ?report| ?dump| ?handler)'
    examples: ['the renderer has just crashed']
    counterExamples: ['chrome: crash reporter is disabled']

  - id: session-expired
    name: A login or its token has expired
    type: session_expired
    autoHealSafe: true
    confidence: 0.8
    inFrames: false
    patterns:
      - '\b(session|login|token|jwt|cookies?|credentials?|authentication)( token| cookie)?[ _-](has |is |have |are |was )?(been )?(expired|no longer valid)|\bsession (has )?timed out|\b(session|token) (is )?(invalid|revoked) or (has )?expired|expired (or (invalid|revoked) )?(session|(access |refresh |auth |bearer )?token|jwt)'
      - '(Token|Session)Expired|Expired(Token|Jwt|Signature)|Signature has expired|IDX10223|AADSTS(70008|700082|50173)\b|token included in the request is expired|(redirected to|redirect to) (the )?(login|sign-?in) page'
      - '\binvalid_grant\b|\bINVALID_SESSION_ID\b|MsalUiRequired|InteractionRequiredAuthError|\b(login|interaction)_required\b|(Credentials?|Login|Auth|Jwt)Expired|JWTExpired|expired_(access_)?token|\btoken_revoked|"exp" claim timestamp check failed|Reauthentication (is )?(needed|required)|\bLogin Time-?out\b|\b419\W+Page Expired'
    unless: &no-login 'zookeeper|KeeperErrorCode|kafka|Mongo|etcd|consul|neo4j|spanner|(continuation|page|reset|csrf) token|not yet valid|invalid_grant.*(JWT Signature|code verifier|user credentials)'
    examples:
      - 'TokenExpiredError: jwt expired'
      - 'Your session has expired. Please log in again.'
      - 'jwt.exceptions.ExpiredSignatureError: Signature has expired'
      - 'IDX10223: Lifetime validation failed. The token is expired.'
      - 'io.jsonwebtoken.ExpiredJwtException: JWT expired at 2026-01-05T12:00:00Z'
      - 'token has invalid claims: token is expired'
    counterExamples: ['KeeperErrorCode = Session expired for /locks', 'x509: certificate has expired']

  - id: session-expired-loose
    name: A login seems to have ended
    type: session_expired
    confidence: 0.66
    inFrames: false
    patterns:
      - '\b(session|(access|refresh|auth|id)_?token|token|jwt|login|credentials?|grant|cookies?)\W+(\w+\W+){0,4}(expired|revoked|invalidated|no longer valid)\b|\b(log|sign)(ging)?[ -]?in again|\bre-?(authenticate|login)\b|you (have been|were|are) (logged|signed) out|invalid or expired (\w+ )?(token|session)'
    unless: [*no-login, certificate]
    examples: ['The access token provided has been revoked', 'Please sign in again']
    counterExamples: ['session 7: certificate has expired']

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
      - '\bprompt (is |was )?too long|input is too long for|input token count.*exceeds|prompt token count of \d+ exceeds|reduce the length of the (messages|prompt)|input tokens exceed|too large for model with|tokens \+ .max_new_tokens. must be|exceeds? max_model_len|longer than the (specified )?maximum (sequence|model) length|must have less than \d+ tokens|model_max_prompt_tokens_exceeded|max(imum)? (input|prompt) (length|tokens?)( limit)? exceeded|conversation (is )?too long'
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

  - id: context-length-loose
    name: The model's context seems to be full
    type: model_context_length
    confidence: 0.7
    inFrames: false
    patterns:
      - '(exceed\w*|out of|too (long|large|big)|beyond|over|not fit|reached|hit)\W+(\w+\W+){0,6}(context (window|length|size|limit)|token limit|max(imum)? (number of |allowed |input )*tokens)|(context (window|length|size|limit)|token (limit|count))\W+(\w+\W+){0,4}(exceed\w*|reached|full|too small)\b|\b(input|prompt|messages?) (tokens?|length)\b.*\btokens?\b.*(exceed|limit|maximum)|\d tokens\W+(\w+\W+){0,2}exceeds'
    unless: 'per[ _-]?(min|day|hour)|rate.?limit|quota|\b429\b|(output|completion) token'
    examples: ['The history does not fit into the context window', 'Token limit reached']
    counterExamples: ['Exceeded the token limit per minute']

  - id: model-rate-limit
    name: The model's provider limits or sheds requests
    type: model_rate_limit
    autoHealSafe: true
    confidence: 0.9
    inFrames: false
    patterns:
      - '\b(rate_limit_error|overloaded_error|insufficient_quota)\b|You exceeded your current quota|Rate limit reached for \S+ (in organization|on )|\b(tokens|requests) per (min|day) \([TR]P[MD]\)|(input|output) tokens per minute|Too many tokens(,| per day,) please wait|exceeded (the )?(token|call) rate limit|\b(model|engine) is (currently )?(overloaded|at capacity|experiencing high demand)|\b529\W+Overloaded|(hit|reached) your (\S+ )?usage limit|usage_limit_reached|exhausted your (\w+ )?(quota|capacity)|\b[TR]P[MD] (rate )?limit'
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
      - 'rate[ _-]?limit(ed|Error|Exception|[ _](was |has been |is )?(exceeded|reached|hit|error))|(exceed(ed|s)?|hit|reached) .*rate limit|Too ?Many ?Requests|(code|status|HTTP|error)\W{1,4}[45]29\b|^[45]29 |RESOURCE_?EXHAUSTED|Resource (has been )?exhausted|ThrottlingException|quota (\w+ ){0,2}(exceeded|exhausted|reached)|(exceeded|exhausted) (\w+ ){0,3}quota|(usage|weekly|daily|hour) limit (reached|exceeded)|capacity exceeded|\bOverloaded(Error)?\b'
    onlyWith: &model 'openai|anthropic|claude|\bgpt-|gemini|generativelanguage|generative-?ai|genai|vertex_?ai|aiplatform|bedrock|InvokeModel|Converse(Stream)? operation|litellm|ollama|openrouter|\bgroq|mistral|cohere\b|deepseek|\bllm|\bAI_[A-Z]\w+Error|ai-sdk|chat/completions|generate_?content|\b(model|provider) (request|call|response|api|provider)|(for|on) (this |the )?model\b|different model|\bcodex\b|\bgrok\b|\bqwen|\bvllm|langchain|huggingface.*inference|perplexity|together\.(ai|xyz)|\bAPI Error: '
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
      - 'timed[ -]out|Timeout(Error|Exception)|(Read|Connect|Headers|Body|Gateway|Request|idle) ?Time-?out|deadline[ _]?exceeded|Timeout (of \S+ (seconds )?)?(exceeded|elapsing)|exceeded the configured timeout|due to timeout|ETIMEDOUT|timeout_error|(code|status|HTTP|error)\W{1,4}(408|504|524)\b|\btimeout (after|waiting|awaiting|reached)|did not respond (in|within)|stream stalled'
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
      - 'server selection (error|timeout|timed out|failed)|ms selecting a server using|while waiting (for a server that matches|to connect\. Client view)|No suitable servers found|ReplicaSetNoPrimary|No (replica set members|primary) (found|available|match)|Could not connect to any servers in your MongoDB|\(\). buffering timed out after|Topology (is closed|was destroyed)|no reachable servers|\b(querySrv|queryTxt) E[A-Z]+ \S*mongo'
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

  - id: mongo-loose
    name: A connection failed near MongoDB's driver
    type: mongo_unreachable
    severity: CRITICAL
    confidence: 0.7
    inFrames: false
    patterns:
      - '\bE(CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND|AI_AGAIN|HOSTUNREACH|SERVFAIL)\b|connection ?(\S+ to \S+ )?(refused|reset|closed|timed out|timeout|failed|failure)|(failed to|could not|couldn.t|cannot|unable to) (re)?connect|sockets? (was unexpectedly )?(closed|exception)|no such host|i/o timeout|Host(Unreachable|NotFound)|NetworkTimeout|not (master|primary)\b|NotWritablePrimary|no primary|pool (was |is )?(cleared|destroyed)|could not find host matching'
    onlyWith: 'mongo|\bmotor\.'
    unless: 'auth(entication)? ?(failed|error)|bad auth|redis|postgres|:(5432|6379|3306|443)\b'
    examples: ['MongoError: failed to reconnect after 30 attempts', 'dial tcp: lookup mongo: no such host']
    counterExamples: ['MongoError: cursor id 7 not found']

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
    # A client that hangs up is no fault.
    unless: &hung-up 'ClientAbortException|ClientDisconnect|AsyncRequestNotUsable|client (has )?(prematurely )?(closed|disconnected|aborted|hung up|went away|reset)|(data|response|read|reading|write|writing) (from|to) (the )?client\b|connection to client lost|by (the )?client\b|reading client|client request (body|headers|line)|during processing of request from|Error processing request\W*$|request aborted|uwsgi_response_write|TLS handshake error from|Aborted connection \d+ to db'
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
      - '(\b|_)out[ _-]of[ _-]memory\b|(^|[^+\w])OutOfMemory(Error|Exception)?\b|\b_?(Array)?MemoryError\b|InsufficientMemoryException|\bENOMEM\b|(Cannot|can.t|could not) allocate memory|std::bad_alloc|memory allocation of \d+ bytes failed|Array buffer allocation failed|Unable to allocate [\d.]+ [KMGT]iB'
      - '\bOOM[ -]?Killed\b|oom-kill|killed by the OOM|OOM when allocating|Reached heap limit|Ineffective mark-compacts|ERR_WORKER_OUT_OF_MEMORY|GC overhead limit exceeded|insufficient memory (for|to continue)|not enough memory|Allowed memory size of \d+ bytes exhausted|Memory quota (vastly )?exceeded|paging file is too small|(failed|unable) to allocate (\S+ ){0,3}(memory|bytes)|memory (allocation (failed|failure|error)|exhausted)|\bmemory limit (of \S+ ?\w* )?(was |has been )?(exceeded|reached)|exceed(ed|s|ing) (the |its |allowed |available |physical )*memory( limit)?\b|(insufficient|not enough|ran out of) (\w+ )?(memory|RAM|heap)\b|Java heap space|Could not reserve enough space for|OutOfDirectMemoryError|\b(E_OUTOFMEMORY|0x8007000E|SQLITE_NOMEM|MemoryExhausted)\b|\bOOM (error|killer)|Fatal (process |JavaScript )?OOM|Runtime\.OutOfMemory'
    unless: 'OOMKilled\W{1,4}false|\b(no|not( an?)?) out of memory|static TLS block|unable to create (new )?native thread'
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
      - 'psycopg2?\.errors\.DiskFull|could not extend file .*(No space|wrote only)|ORA-0165[34]|filegroup is full|The table \S+ is full|disk usage exceeded|flood[ -]stage (disk )?watermark|\bInsufficient Storage\b|XMinioStorageFull|OutOfDiskSpace'
    examples: ['pq: could not extend file "base/1/2": No space left on device']
    counterExamples: ['low disk watermark is set to 85%']

  - id: disk-full
    name: The disk is full
    type: disk_full
    severity: CRITICAL
    autoHealSafe: true
    inFrames: false
    patterns:
      - '\b(ENOSPC|EDQUOT|SQLITE_FULL|ERROR_DISK_FULL|0x80070070)\b|No space left on (the )?device|\bdisk (is )?full\b|Dis[kc] quota exceeded|(not enough|insufficient|out of|no) (free )?(disk|storage) space|not enough (free )?space (on|in) |(not|n.t) (have )?enough (\w+ ){0,2}(disk|storage|free) space|(insufficient|no|out of) (free|available) space|(ran|run|running) out of (disk|space)|no space left|\b(file ?system|volume|partition|drive|storage) (\S+ )?(is )?full\b|disk space (is )?(too low|critically low|exhausted|full)|\b(DiskFull|StorageFull|NoSpaceLeft)|Errno 28\b|DiskPressure|low on resource: ephemeral-storage'
    unless: 'NoDiskPressure|file watchers|inotify|ENOSPC.*\bwatch\b|\bwatch .*ENOSPC|semget|shmget|sem_open'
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
      - 'insufficient[ _]?(permissions?|privileges?)|(not|n.t) have (the |sufficient |required )*permissions?\b|not authorized (to|on|for) |not allowed to (do action|access|perform)|requires (root|admin\w*|elevat\w+|superuser)|must be (run as )?(root|superuser|owner of)|command denied to user|\bNOPERM\b|lacks? (the )?(\w+ )?permission|missing (required )?permissions?|0x80070005|ORA-01031|attempt to write a readonly database|Read-only file system|\bEROFS\b|is forbidden: User|Resource not accessible by|AuthorizationPermissionMismatch|permission was denied'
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
      - '\b403\W{1,3}(Client Error: )?Forbidden|Forbidden\W{1,3}403\b|(status|HTTP)( ?code| error)?\W{1,3}403\b|password authentication failed|Login failed for user|\b(WRONGPASS|NOAUTH)\b|(Incorrect|Invalid)[ _](x-)?API[ _-]key|API key not valid|\bauthentication_error\b'
    examples: ['403 Client Error: Forbidden for url: /a', 'FATAL: password authentication failed for user "app"']
    counterExamples: ['processed 403 rows']

  - id: missing-dependency
    name: A module, library or program is not installed
    type: missing_dependency
    autoHealSafe: true
    inFrames: false
    patterns:
      - &no-module 'ModuleNotFoundError|No module named|ImportError: (cannot import name|DLL load failed|Missing optional dependency)|(DistributionNotFound|PackageNotFoundError)\b|Cannot find (module|package) |MODULE_NOT_FOUND|Module not found: |Failed to resolve import|Could not locate the bindings file|Could not resolve: .*bun install|Cannot find (native binding|type definition)|Unable to resolve module|cannot load such file|Can.t locate \S+ in @INC|there is no package called|The specified module could not be found'
      - &no-class 'ClassNotFoundException|NoClassDefFoundError|UnsatisfiedLinkError|No suitable driver found|Could not find or load main class|Could not load file or assembly|DllNotFoundException|Unable to load (DLL|shared library)|specified in the application dependencies manifest|You must install (or update )?\.NET|no required module provides package|missing go\.sum entry|is not in (GOROOT|std) |unknown driver .*forgotten import|Cannot load driver class|Failed to load (the )?(driver class|native library)'
      - &no-program 'cannot open shared object file|error (while )?loading shared librar|cannot execute: required file not found|bad interpreter|error occurred trying to start process.*(No such file|cannot find)|Library not loaded: |version .GLIBC\w*_[\d.]+. not found|command not found|\bsh: (\d+: )?\S+: not found|is not recognized as (an internal or external command|the name of a cmdlet)|executable (file )?not found in|\bspawn(Sync)? \S+ ENOENT|Cannot run program .*error=2,|env: \S+: No such file|Executable doesn.t exist at|Could not find (Chrom(e|ium)|expected browser)|executable needs to be in PATH|Host system is missing dependencies'
    unless: &installed 'Could not initialize class|partially initialized module'
    examples:
      - "Error: Cannot find module 'express'"
      - "ModuleNotFoundError: No module named 'yaml'"
      - "System.IO.FileNotFoundException: Could not load file or assembly 'Dapper'."
      - 'exec: "git": executable file not found in $PATH'
      - 'java.lang.ClassNotFoundException: org.postgresql.Driver'
      - 'Failed to launch the browser process! error while loading shared libraries: libnss3.so'
    counterExamples: ['java.lang.NoClassDefFoundError: Could not initialize class shop.Prices']

  - id: missing-dependency-loose
    name: Something seems not to be installed
    type: missing_dependency
    confidence: 0.69
    inFrames: false
    patterns:
      - '\b(module|package|library|binary|executable|utility|program|plugin|driver|dependency|assembly|interpreter)\W+(\S+ ){0,2}(was |is |could )?(not (be )?(found|installed|located)|missing)\b|\b(is|are) not installed|(could not|couldn.t|cannot|can.t|unable to|failed to) (find|locate|import) (the |a )?(\S+ )?(module|package|library|binary|executable)\b|missing (\w+ )?(dependenc|module|package|librar)|not (found )?(in|on) (your |the )?(system )?\$?PATH\b|\b(pip3?|npm) install \S|please install'
    unless: *installed
    examples: ['ffmpeg binary not found', 'Pillow is not installed']
    counterExamples: ['order not found']

  - id: missing-file
    name: A file is missing
    type: missing_file
    autoHealSafe: true
    confidence: 0.85
    inFrames: false
    patterns:
      - '\bENOENT\b|No such file or directory|\b(File|Directory)NotFound(Error|Exception)|NoSuchFileException|Could not find (file|a part of the path)|cannot find the (file|path) specified|\b(file|directory|folder) (\S+ ){0,2}(was |is )?(not found|(does not|doesn.t) exist|could not be found|is missing)|(could not|couldn.t|cannot|can.t|unable to) (find|locate) (the |a )?(\S+ )?(file|directory)\b|No such file\b|cannot be opened because it does not exist|\bPathNotFound|Cannot find path .* because it does not exist|\b0x8007000[23]\b'
    unless: [*no-module, *no-class, *no-program, 'dial unix|connect ENOENT|\.sock\b|\.s\.PGSQL|getaddrinfo']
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
      - 'JSONDecodeError|Json(Reader|Parse)?Exception|JSON Parse error|in JSON at position|Unexpected end of JSON|is not valid JSON|invalid character .* (looking for|after)|(could not|cannot|failed to|unable to) parse|(invalid|malformed|not valid) JSON|Unexpected (token|string|character)|Expecting (value|property name|.,. delimiter)'
    onlyWith: '(config|settings|rc|opencode|\bpackage)[\w.-]*\.jsonc?\b|(load|read|parse)_?(config|settings)|Configuration\.Json'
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

  - id: config-loose
    name: The configuration seems to be wrong
    type: config_error
    confidence: 0.62
    inFrames: false
    patterns:
      - '\b(invalid|unknown|unrecognized|unsupported|illegal|malformed|bad|duplicate|missing|incorrect|errors? in)\W+(\w+\W+){0,4}(config|configuration|settings)\b|\b(config|configuration|settings)\W+(\w+\W+){0,5}(invalid|malformed|not valid|unrecognized|unknown (key|field|option|property)|syntax error|parse error|is required|must be)\b|misconfigur|\bis not (properly )?configured|Bad directive|(error|failed|unable|invalid)\w*\W+(\w+\W+){0,2}(pars(e|ing) )?\S*\b(ya?ml|toml)\b'
    examples: ['Unknown key "prot" in the config']
    counterExamples: ['configuration reloaded']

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
      - 'Unable to connect\. Is the computer|Was there a typo in the url or port|FailedToOpenSocket|Unable to connect to the remote server|Cannot connect to host|Couldn.t connect to server|Failed to connect to \S+ port|failed to connect to all addresses|Could not connect to the endpoint URL|Communications link failure|APIConnectionError|(^|: )fetch failed|close 1006|UND_ERR_(SOCKET|CONNECT_TIMEOUT)|socket disconnected before secure|Remote end closed connection|(Temporary failure resolving|Unable to resolve host|Failed to resolve) |UnresolvedAddressException|network connection was lost|connection appears to be offline|cluster is partitioned'
    unless: *hung-up
    examples:
      - 'getaddrinfo EAI_AGAIN api.example.com'
      - 'OSError: [Errno 101] Network is unreachable'
      - 'No connection could be made because the target machine actively refused it.'
      - 'dial tcp 10.0.0.7:5432: i/o timeout'
      - 'java.net.NoRouteToHostException: No route to host'
    counterExamples: ['listen EADDRINUSE: address already in use :::3000', 'Lock wait timeout exceeded']
