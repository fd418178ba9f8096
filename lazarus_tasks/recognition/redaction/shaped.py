"""Secrets that give themselves away by their shape or by where they stand.

Each rule is a cheap RE2 trigger and a Python pattern whose first group is the secret. The patterns
take linear time: a repeat is either bounded, or possessive with nothing after it that can fail, or
cannot run over the place where the next attempt starts.
"""

_START = r"(?<![A-Za-z0-9])"
_PREFIXED = (
    r"(?:sk|rk|pk)-(?:ant|proj|or|live|test|svcacct|admin)-[\w-]{8}",
    r"sk-[\w-]{16}",
    r"(?:sk|rk)_(?:live|test)_\w{8}",
    r"(?:gh[pousr]|github_pat|whsec|shp(?:at|ss|ca)|do[opr]_v1|sntry[su]|dckr_pat|glsa)_\w{16}",
    r"(?:hf|npm|gsk|r8|sbp)_[A-Za-z0-9]{30}",
    r"(?:glpat|glrt|gldt|xox[abeoprs]|xapp|GOCSPX)-[\w-]{10}",
    r"(?:xai|pplx)-[A-Za-z0-9]{30}",
    r"pypi-Ag[\w-]{16}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"AIza[\w-]{30}",
    r"(?:ya29|hv[sb])\.[\w-]{20}",
    r"SG\.[\w-]{16,32}\.[\w-]{16}",
    r"AGE-SECRET-KEY-1\w{16}",
)
_ARGUMENT = r"""((?<=')[^'\n]++|(?<=")(?:[^"\\\n]|\\(?!"))++|(?:[^\s'"\\]|\\(?!"))++)"""
# Between two arguments: a space in a command line, or a comma and quotes in a printed list.
_NEXT = r"""(?:\\?['"],)?(?: |(?<=,))(?:\\?['"])?"""

COMMANDS = (
    (
        r"curl",
        rf"""\bcurl\b[^\n]{{0,512}}?{_NEXT}(?:-u|--user)(?:{_NEXT}|=?['"]?)"""
        r"""[^\s:]{0,128}:([^\s'"]++)""",
    ),
    (
        r"""(?:mysql|maria).*[ '"]-p""",
        rf"""\b(?:mysql|maria)[^\n]{{0,256}}?(?: -p['"]?|{_NEXT}-p(?!\\?['"])){_ARGUMENT}""",
    ),
    (
        r"""sshpass|(?:docker|podman)\W+login|redis-cli|mongo.*[ '"]-p""",
        rf"\b(?:(?:sshpass|(?:docker|podman){_NEXT}login|mongo(?:sh|dump|restore|export|import))"
        rf"\b[^\n]{{0,256}}?{_NEXT}-p|redis-cli\b[^\n]{{0,256}}?{_NEXT}-a){_NEXT}{_ARGUMENT}",
    ),
)

RULES = (
    ("|".join(_PREFIXED), rf"{_START}((?:{'|'.join(_PREFIXED)})[\w-]*+)"),
    (r"eyJ[\w-]{8,}\.", r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]*+(?:\.[\w-]++){1,3})"),
    # A key that was cut off is still most of a key.
    (
        r"PRIVATE KEY",
        r"(-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{0,40}-----"
        r"|(?:(?:\s|\\[rn])*+(?:[A-Za-z0-9+/=]{16,}+|[A-Z][\w-]{1,20}: [\w,-]++))*+))",
    ),
    # People leave @ and / unescaped in a password, so it runs to the last @. A port is no password.
    (
        r"://\S*@",
        r"""://[^\s:/"'<>]{0,256}+:(?!\d{1,5}[/?,"']|\$?\{[\w.]{1,64}\}@)"""
        r"""((?:[^\s"@:]|:(?!//))++"""
        r"""(?:@(?:[^\s"'@/?,.:]{0,64}+/(?!@))?[^\s"'@/?,]{0,256}+(?=@)){0,8}+)@""",
    ),
    (r"://[\w-]{16,}@", r"://([\w-]{16,}+)@"),
    (r"@(?:tcp|unix)\(", r"\w:([^\s:]{1,256})@(?:tcp|unix)\("),
    (r"jdbc:oracle:", r"jdbc:oracle:\w{1,8}:\w{1,128}/([^\s@]{1,256})@"),
    (
        r"(?i)bearer",
        r"(?i:\bbearer)(?: {1,8}|%20)(?![A-Za-z][a-z]{0,15}\b(?![-+/]|\.\w))([\w.~+/=-]{6,}+)",
    ),
    (
        r"Basic \S{8}",
        r"\bBasic (?=[\w+/]{0,64}?(?:[a-z][A-Z]{2}|\d[A-Za-z]|=))([A-Za-z0-9+/]{8,}+=*+)",
    ),
    (
        r"(?i)[?&;](?:key|code|sig|[\w-]*signature)=",
        r"(?i:[?&;](?:key|code|sig|[\w-]{0,16}signature))=([\w%+/=.~-]{16,}+)",
    ),
    (
        r"hooks\.slack\.com|/api/webhooks/|/webhookb2/",
        r"(?:hooks\.slack\.com/\w{1,16}|/api/webhooks/\d{1,24}|/webhookb2)/([\w/@-]{8,}+)",
    ),
    (r"\d{8}:AA", r"\d{8}:(AA[\w-]{30,}+)"),
    # An HTTP client's error names the host and the path apart.
    (
        r"/T[A-Z0-9]+/[AB0-9]",
        r"/(?:services|workflows|triggers)/(T[A-Z0-9]{2,16}/[A-Z0-9]{2,24}/[\w/]{8,}+)",
    ),
    *COMMANDS,
    (r"<Cookie |<Morsel: ", r"<(?:Cookie|Morsel:) [^\s=]{1,256}=([^\s;>]++)"),
    (r"Cookie\(", r"""Cookie\((?:version=\w{1,4}, )?name='[^']{1,256}', value='([^'\n]++)"""),
    (
        r"""(?i)auth['"]?[ =:]*[(\[]b?['"]""",
        r"""(?i:auth)['"]?[ =:]{0,3}[(\[]b?['"][^'"\n]{0,256}+['"], ?b?['"]"""
        rf"""{_ARGUMENT}['"][)\]]""",
    ),
    # The values of a failed statement, in SQLAlchemy's and PostgreSQL's words. Any may be a secret.
    (
        r"\[parameters: ",
        r"\[parameters: ([(\[{](?![)\]}]\])(?:[^\]\n]|\](?!\s\(Back|\\n|\r?\n|$))*+)",
    ),
    (r"(?i)parameters: \$1 = ", r"(?i:parameters): (\$1 = [^\n]*+)"),
    (
        r"""(?i)(?:identified by|password) ['"]""",
        r"""(?i:identified by|(?<![-\w])password) ['"](?![\s,:+)])([^'"\n]{1,256})['"]""",
    ),
    (
        r"(?i)(?:password|secret|token|key) (?:is|was) ",
        r"(?i:\b(?:password|secret|token|api key) (?:is|was)):? ['\"]?"
        r"(?=[A-Za-z_-]{1,32}[\d!@#$%])([^\s'\",]{6,}+)",
    ),
)
