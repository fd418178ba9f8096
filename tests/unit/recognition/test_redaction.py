import copy
import json
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lazarus_tasks.recognition.redaction import MARKER, redact

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
# Put together here, so that secret scanners do not take this file for a leak.
RANDOM = "q7Zp2Lx9" * 5
PEM = "-----BEGIN RSA PRIVATE" + " KEY-----\n" + RANDOM + "\n" + RANDOM

# Each § is a secret.
PLACES = [
    "password=§",
    "login failed: user=bob password=§ retries=3",
    "PGPASSWORD=§ psql -h db",
    "export DB_PASSWORD_PROD='§'",
    "AWS_SECRET_ACCESS_KEY=§",
    "client_secret: §",
    "spring.datasource.password = §",
    'api_key: str = "§"',
    'os.environ["API_KEY"] = "§"',
    'os.getenv("API_KEY", "§")',
    "Invalid API key: §",
    "the password is §",
    '{"apiKey": "§", "max_tokens": 4096}',
    r'body="{\"refresh_token\":\"§\",\"n\":1}"',
    "{'password': ['§'], 'user': ['bob']}",
    "{ token: '§', id: 7 }",
    ":password => '§'",
    "connect(host='db', password=§)",
    "<password>§</password>",
    '<add key="ApiKey" value="§" />',
    '{"name": "DB_PASSWORD", "value": "§"}',
    "GET /v1?access_token=§&page=2",
    "GET /login?next=%2Fa%3Ftoken%3D§",
    "Server=db;User Id=sa;Password=§;Encrypt=true",
    "AccountName=a;AccountKey=§;EndpointSuffix=core.windows.net",
    "mongodb+srv://app:§@cluster.example.net/db",
    "redis://:§@cache:6379/0",
    "amqp://me@example.com:§@broker/",
    "app:§@tcp(db:3306)/shop",
    "jdbc:oracle:thin:scott/§@db:1521/x",
    "Authorization: Bearer §",
    "Proxy-Authorization: Basic §\nHost: example.com",
    "map[Authorization:[Bearer §] Accept:[*/*]]",
    "[(b'x-api-key', b'§')]",
    "curl -H 'X-Auth-Token: §' localhost",
    "sent Bearer § twice",
    "deploy --token § --force",
    "Command '['deploy', '--password', '§']' returned 1",
    "curl -s -u admin:§ localhost",
    "mysql -u root -p§ shop",
    "redis-cli -h cache -a § ping",
    "CREATE USER bob IDENTIFIED BY '§'",
    "Command '['mysqldump', '-p§']' returned non-zero exit status 2.",
    '["/usr/bin/mysql","-u","root","-p§","shop"]',
    "['redis-cli', '-a', '§', 'ping']",
    "['sshpass', '-p', '§', 'ssh', 'db']",
    "['docker', 'login', '-u', 'ci', '-p', '§']",
    "['curl', '-u', 'admin:§', 'localhost']",
    'http.Header{"Accept":[]string{"*/*"}, "X-Api-Key":[]string{"§"}}',
    'http.Header{"Authorization":[]string{"Bearer §"}}',
    "Array\n(\n    [user] => bob\n    [password] => §\n)",
    "Array ( [password] => § [user] => bob )",
    "Db Object ( [password:Db:private] => § )",
    '["password"]=>\n  string(9) "§"',
    'a:1:{s:8:"password";s:9:"§";}',
    "<RequestsCookieJar[<Cookie sessionid=§ for shop.example.com/>]>",
    "<Cookie _shop=§ for shop.example.com/>",
    "Cookie(version=0, name='sid', value='§', port=None)",
    "requests.get(url, auth=('app', '§'), timeout=3)",
    "{'auth': ('app', '§')}",
    'HTTPBasicAuth("app", "§")',
]


@pytest.mark.parametrize("place", PLACES)
def test_only_the_secret_goes(place):
    assert redact(place.replace("§", "hunter2Xy")) == place.replace("§", MARKER)


@pytest.mark.parametrize(
    "place, secret",
    [
        *[("saw § here", prefix + RANDOM) for prefix in ("sk-", "sk-ant-api03-", "ghp_", "hf_")],
        *[("saw § here", prefix + RANDOM) for prefix in ("xoxb-", "AIza", "sk_live_", "glpat-")],
        ("saw § here", "AKIA" + "Q7ZP2LX9" * 2),
        ("saw §.", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("bad key §\nat line 3", PEM + "\n-----END RSA PRIVATE KEY-----"),
        ("cut off: §", PEM),
        ('{"pem": "§"}', PEM.replace("\n", "\\n")),
        ("https://§@sentry.example.com/1", RANDOM),
        ("https://hooks.slack.com/services/§ failed", f"T01/B02/{RANDOM}"),
        ("https://a.example.com/b?sv=1&sig=§&sp=r", RANDOM),
        ("postgres://app:§@db/shop", "p@ss/w:rd"),
        ("password=§ next", "p&ss;w,rd!"),
        ("password=§", "secret"),
        ("password: §", "swordfish"),
        ("POSTGRES_PASSWORD=§", "password"),
        ("token=§", "abc"),
        ("password=§", "1234"),
        ("password=§", "pässwörd"),
        ('password="§" next', 'two \\" words'),
        ("Server=db;Password=§;Pooling=true", "two words"),
        ("db:\n  password: §\n  port: 1", "correct horse battery"),
        ("Cookie: §\nHost: a", "sid=abc; theme=dark"),
        ("Authorization: Digest §", 'username="bob", response="6629fae4"'),
        ("Authorization: Splunk §", RANDOM),
        ("Max retries exceeded with url: /services/§ (Caused by", f"T01AB/B02CD/{RANDOM}"),
        ("Max retries exceeded with url: /webhookb2/§ (Caused by", f"a1@b2/Incoming/{RANDOM}"),
        ("[SQL: INSERT INTO u VALUES (?, ?)]\n[parameters: §]\n(Background", "('bob', 'a]b')"),
        ("[parameters: §] (Background on this error", "[{'pw': 'a'}, {'pw': 'b'}]"),
        ("[parameters: §]", "{'name_1': 'x'}"),
        ("DETAIL:  parameters: §\nnext", "$1 = 'bob', $2 = 'x'"),
        ("[password] => §\n)", "two words"),
        ("card § declined.", "4242424242424242"),
        ("card §.", "5555 5555 5555 4444"),
        ("pan=§&cvv=§", "3782-822463-10005"),
    ],
)
def test_awkward_secrets(place, secret):
    assert redact(place.replace("§", secret)) == place.replace("§", MARKER)


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens: 4096, prompt_tokens=12, token_count=7, maxTokens=8192",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "request 123e4567-e89b-12d3-a456-426614174000",
        "sessionId=ses_01HZX3 taskId=task-sk-1 idempotency_key=7f3a key=user:42",
        "SyntaxError: Unexpected token '<'; Unexpected token: punc",
        "failed to refresh token: context deadline exceeded",
        "cannot read password: permission denied",
        "open /run/secrets/db_password: no such file or directory",
        'password authentication failed for user "app"',
        "Access denied for user 'app'@'db' (using password: YES)",
        "TokenExpiredError: jwt expired",
        "Missing bearer token; Basic authentication is off",
        "authorization: denied",
        "KeyError: 'password'",
        "required: ['password', 'email']",
        "password_file=/run/secrets/db token_url=https://a.example.com/token secretName=tls",
        "PWD=/srv/app",
        "http://localhost:4873/@scope/pkg ssh://git@example.com/a.git",
        "at refresh (/app/auth.js:10:5) /app/token.go:42 +0x1d",
        'File "/app/secrets.py", line 3, in get_token',
        'password = os.environ["DB_PASSWORD"]',
        "token = get_token()",
        "self.token = token",
        'TOKEN = re.compile(r"[a-z]+")',
        "token: Annotated[str, Field(min_length=16)]",
        'if token == ",":',
        "get(url, auth=(user, password))",
        "connect(user=user, password=password)",
        'password = input("Password: ").strip()',
        "def login(user: str, password: str):",
        "if token == None:\n    pass",
        'headers = {"Authorization": f"Bearer {token}"}',
        "password: ${DB_PASSWORD}",
        "order 4242424242424241 at 1767614400000006, 0.4242424242424242 s, id a4242424242424242",
        "['mysql', '-p', 'shop'] ['mkdir', '-p', 'out']",
        "[SQL: SELECT 1]\n[parameters: ()]",
        "\x1b[31mfailed\x1b[0m: \x1b[36mmax_tokens\x1b[0m=4096",
        "task-scheduler-configuration disk-pressure-eviction-manager",
    ],
)
def test_what_is_no_secret_stays_readable(text):
    assert redact(text) == text


@pytest.mark.parametrize("escape", ["\x1b", r"\u001b", r"\x1b", "#033"])
@pytest.mark.parametrize(
    "line", ["^[36mpassword^[0m=^[35mhunter2^[0m n=1", "^[1;31mpassword=^[0mhunter2 n=1"]
)
def test_colour_codes_hide_no_secret(line, escape):
    assert redact(line.replace("^", escape)) == f"password={MARKER} n=1"


@pytest.mark.parametrize(
    "value, expected",
    [
        (["mysqldump", "-ptwo words", "shop"], ["mysqldump", f"-p{MARKER}", "shop"]),
        (["redis-cli", "-a", "it's", "ping"], ["redis-cli", "-a", MARKER, "ping"]),
        (["mkdir", "-p", "out"], ["mkdir", "-p", "out"]),
        ({"card": 4242424242424242, "n": 42}, {"card": MARKER, "n": 42}),
    ],
)
def test_arguments_and_numbers_in_data(value, expected):
    assert redact(value) == expected


def test_nested_data():
    data = {
        "vars": {"db": {"Password": 1234, "url": "redis://:pw@cache"}, "apiKey": "'abc'"},
        "cookies": {"sid": "abc"},
        "headers": [["Authorization", "abc"], ["Accept", "*/*"]],
        "argv": ("deploy", "--token", "abc", "--force"),
        "env": [{"name": "DB_PASS", "value": "abc"}, {"name": "PORT", "value": "80"}],
        "redis://:pw@cache": "down",
        "kept": {"max_tokens": 4096, "token": None, "hasPassword": True, "sessionId": "s1"},
    }
    before = copy.deepcopy(data)
    assert redact(data) == {
        "vars": {"db": {"Password": MARKER, "url": f"redis://:{MARKER}@cache"}, "apiKey": MARKER},
        "cookies": {"sid": MARKER},
        "headers": [["Authorization", MARKER], ["Accept", "*/*"]],
        "argv": ("deploy", "--token", MARKER, "--force"),
        "env": [{"name": "DB_PASS", "value": MARKER}, {"name": "PORT", "value": "80"}],
        f"redis://:{MARKER}@cache": "down",
        "kept": data["kept"],
    }
    assert data == before


@pytest.mark.parametrize(
    "pattern, text, expected",
    [
        (r"ACME-\d+", "é \ud800 ACME-12 and ACME-3", f"é \ud800 {MARKER} and {MARKER}"),
        (r"[A-Z]{4,}", "token=abc SECRET", f"token={MARKER} {MARKER}"),
        (r"x*", "a xx b", f"a {MARKER} b"),
    ],
)
def test_own_patterns(pattern, text, expected):
    assert redact({"a": [text]}, (pattern,)) == {"a": [expected]}
    assert redact(expected, (pattern,)) == expected


@pytest.mark.parametrize(
    "piece",
    [
        *("password=", "token: a ", "://a:", "eyJaaaaaaaa", 'secret="\\', "<token>", PEM[:32]),
        *("[parameters: (", "'mysql', ", "\x1b[", "[token] => ", "auth=('", "4242 "),
    ],
)
def test_a_secret_is_found_after_much_that_looks_like_one(piece):
    assert "hunter2" not in redact(piece * (100_000 // len(piece)) + "\n@ password=hunter2")


pieces = st.sampled_from(
    [*PLACES, MARKER, PEM, "password", "token", "Bearer ", "Cookie: ", *"=:\"' \n\\@;,()[]{}a1é"]
)
texts = st.lists(pieces, max_size=8).map("".join) | st.text()
data = st.recursive(
    texts | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)


@seeded
@given(data, st.sampled_from([(), (r"\w{5}",), (r"a.",)]))
def test_redacting_twice_changes_nothing(value, patterns):
    once = redact(value, patterns)
    assert redact(once, patterns) == once


@seeded
@given(
    st.sampled_from(PLACES),
    st.text(string.ascii_letters + string.digits + "_-", min_size=8, max_size=40),
    st.text(string.ascii_letters + " .é", max_size=20),
)
def test_no_secret_survives_in_text_or_as_json(place, tail, noise):
    secret = "s3" + tail
    text = f"{noise} {place.replace('§', secret)} {noise}"
    assert secret not in redact(text)
    assert secret not in json.dumps(redact({"a": [{"b": text}]}))
