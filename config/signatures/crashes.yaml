# A program has died, cannot start, or refuses work.
signatures:
  # As for every service_down, the target's probe has the last word.
  - id: process-died
    name: A server or its supervisor reports that a process has died
    type: service_down
    autoHealSafe: true
    confidence: 0.64
    patterns:
      # Signals. SIGTERM and its like are how a program is asked to stop.
      - '\b(terminated|killed|crashed|died|exited|exit) (by|with|on|due to|from) signal\W{0,3}((4|6|7|8|9|11)\b|(SIG)?(ILL|ABRT|BUS|FPE|KILL|SEGV)\b)|mysqld got (signal|exception)|exit signal (Segm|Abort|Bus )|was sent SIG(SEGV|ABRT|BUS)|(line \d+:|^\[\d+\]\W*) +(\d+ +)?(Killed|Aborted|Segmentation fault)\b|(Segmentation fault|Aborted|Bus error|Illegal instruction) +\(core dumped\)|\]: segfault at |Process \d+ \S+ of user \d+ dumped core'
      # Runtimes
      - 'A fatal error has been detected by the Java Runtime|Fatal Python error: (Segm|Abort|Bus)|\[BUG\] Segmentation fault|fatal error: (concurrent map|unexpected signal)|Application (\S+ )?(exited: shutdown|is shutting down due to an? (fatal|unhandled))|Kernel pid terminated|The process was terminated due to an unhandled exception'
      # Compose, Kubernetes, PM2, nodemon, Heroku, gunicorn, uWSGI, Passenger, IIS
      - '^\S+[-_]\d+ exited with code ([1-9]\d?|13[4-9]|255)\b|\bcontainer (\S+ )?(died|exited with (a )?(non-zero|(exit )?(code|status):? [1-9]))|failed liveness probe|\] exited with code \[[1-9]|\bapp crashed\b|State changed from \w+ to crashed|Worker failed to boot|exited with .signal (6|9|11) |Job for \S+ failed because|DAMN ! worker|no python application found|Could not spawn process for application|CGI application encountered an error|HTTP Error 50(0\.3[0-7]|2\.5)|FastCGI process exited unexpectedly|Application pool \S+ is being automatically disabled|A process serving application pool .* (terminated|suffered)'
      # Model servers, whose engine is a process of its own
      - 'Engine(Core)? ?(loop |process |proc \S+ )?(has |is )?(died|dead)|EngineDeadError|Background loop has errored already'
    unless: 'Command .*(died|killed|terminated)|CalledProcessError|\b(ffmpeg|git|gcc|pytest|jest)\b'
    examples:
      - 'server process (PID 81) was terminated by signal 11: Segmentation fault'
      - 'cart-1 exited with code 139'
      - 'App [cart:0] exited with code [1] via signal [SIGINT]'
      - 'HTTP Error 500.30 - ASP.NET Core app failed to start'
    counterExamples: ['cart-1 exited with code 0', 'background worker was terminated by signal 15']

  - id: package-missing
    name: A package of Ruby, PHP or Elixir is not installed
    type: missing_dependency
    autoHealSafe: true
    confidence: 0.9
    patterns:
      - 'Bundler::(GemNotFound|GitError|GemRequireError)|Gem::(MissingSpec\w*|Load)Error|Could not find .* in (any of the (gem )?sources|locally installed gems)|can.t find gem |is not part of the bundle|Could not find a JavaScript runtime'
      - '(Failed opening required|failed to open stream).*vendor/autoload\.php|vendor/autoload\.php.*failed to open stream|Unable to load dynamic library|could not find driver|requires (the )?(PHP extension|ext-\w+)|Composer detected issues in your platform|Unchecked dependencies for environment|was compiled against a different Node\.js version'
    examples: ['Could not find pg-1.5.4 in locally installed gems', 'PDOException: could not find driver']
    counterExamples: ['Could not find the order in the archive']

  # In these two, the reporter is not the one to heal.
  - id: server-short-of-memory
    name: A server that the reporter uses refuses work for lack of memory
    type: memory_exhausted
    confidence: 0.8
    patterns: ['\[parent\] Data too large|memory resource limit alarm set|blocked.*low on memory|ORA-0403[01]']
    examples: ['circuit_breaking_exception: [parent] Data too large, data for [<http_request>]']
    counterExamples: ['Data too large for column 3']

  - id: server-cannot-write
    name: A server that the reporter uses has stopped taking writes for lack of disk space
    type: disk_full
    confidence: 0.8
    patterns:
      - 'MISCONF (Redis is configured to save|Valkey is configured to save|Errors writing to the AOF)|index read-only / allow delete|read-only-allow-delete block|disk resource limit alarm set|low on disk\b|mvcc: database space exceeded|Got error 28 from|\bNOT_ENOUGH_SPACE\b|The transaction log for database \S+ is full|ORA-00257'
    examples: ['MISCONF Errors writing to the AOF file', 'blocked by: [FORBIDDEN/12/index read-only / allow delete (api)]']
    counterExamples: ['disk resource limit alarm cleared']
