"""What a credential looks like: the names that it goes by, and the places in text where it stands.

This is the package's one definition. It runs inside tasks, on text of any size. So each pattern
begins with a plain word, which ``re`` finds quickly, is compiled only when a text holds that word,
and never goes back over what it has read. Patterns read the text in lower case, and give the
credential as their last group. A NUL ends any value, so many texts can be searched as one.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain, groupby

MASK = "***"
# One NUL parts the words of a command.
BETWEEN_TEXTS = "\0\0"

_SHORTEST_KEY = 20

Span = tuple[int, int]


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Write a possessive group as ``(?>...)*+``: Python before 3.11.5 misreads ``(?:...)*+``."""
    return re.compile(pattern)


# A word that makes the name say something about a credential: token_type, password_file.
_ABOUT = (
    "type|kind|file|path|dir|name|ids?|arn|url|uri|endpoint|at|date|time|ttl|expir[a-z]*|count"
    "|length|size|limit|policy|provider|backend|mode|method|enabled|required|prefix|field|columns?"
    "|table|symbol|address|version|rate|conn|env|stdin|format|scope|usage|used"
)
_QUALIFIER = rf"(?>[_-](?!(?:{_ABOUT})(?![a-z]))[a-z0-9]++){{0,3}}+"
_KINDS_OF_KEY = (
    "api access secret private account master symmetric encryption signing license subscription "
    "auth app client shared session fernet ssh hmac sas functions ssl tls crypto consumer admin "
    "service stripe openai anthropic sendgrid mailgun datadog maps deploy developer application "
    "integration aws gcp aes rsa gpg pgp"
)
# These name a credential as a key or an option, and are too common to look for in text or SQL.
_WHOLE_NAMES = re.compile(
    r"(?:(?<![a-z])(?:pat|pin(?:_code)?|t?otp|cvv|psw|pswd|passw|dbpw|sas|bearer|keytab"
    r"|(?:auth|access)_code|service_account_(?:json|info)))\Z"
)
_BEFORE_CAPITAL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
# One word with a digit beside a letter. It tells a key from a name, where the label may mean both.
GENERATED = r"(?=[\w+-]{0,40}?(?:[a-z]\d|\d[a-z]))((?>[\w+/-]{20,}+=++|[\w+%-]{6,}+=*+))(?![./])"


def _after(word: str, beginnings: str) -> str:
    """Holds where ``word`` has just been read, if one of these came before it."""
    # One look behind serves all the beginnings of one length.
    by_length = groupby(sorted(beginnings.split(), key=len), len)
    groups = ["|".join(group) for _, group in by_length]
    joined = "|".join(f"(?<=(?:{group}){word})" for group in groups)
    parted = "|".join(f"(?<=(?:{group}).{word})" for group in groups)
    return f"(?<=[a-z]{word})(?:{joined})|(?<=[a-z][_. -]{word})(?:{parted})"


# Each word that names a credential, with what must or may follow it in the name.
_NAMES = {
    "pass": (
        rf"(?:(?:word|wd|phrase|code)(?>s|\d+|\.(?:prod|dev|test|value))?+{_QUALIFIER}"
        rf"|(?:(?<![a-z]pass)|{_after('pass', 'db pg sql ssh ftp user admin root store key smtp')})"
        r"(?!=\d++ (?:warn|fail))"  # as dbt counts its tests
        r"\d*+(?>_(?:prod|dev|test))?+)"
    ),
    "pwd": rf"(?<!oldpwd)\d*+{_QUALIFIER}",
    "pw": r"(?<![a-z]pw)",
    "secret": (
        r"(?! '[\w/.-]++' (?:not found|does not exist))"
        rf"(?>s|\d+|_id|string|value)?+{_QUALIFIER}"
    ),
    "token": rf"(?<!unexpected token)(?>s(?!\W{{1,4}}\d)|\d+|value)?+{_QUALIFIER}",
    "cred": rf"(?:entials?|s){_QUALIFIER}",
    "auth": r"(?>orization|_headers?|\.user\.info)?+",
    "jwt": "",
    "salt": r"(?<![a-z]salt)",
    "webhook": r"(?>_?url)?+",
    "cookie": r"s?+",
    "sig": r"(?:nature|(?<![\w.-]sig))",
    "key": (
        r"(?=[\W_sdif]|\Z)(?:(?<=account\.key)[\w.]{0,80}+|(?:(?<![\w.]key)|(?<=aws_key))_id"
        rf"|(?:{_after('key', _KINDS_OF_KEY)})(?>_?id|s)?+{_QUALIFIER}"
        r"|file_dict|_?data)"
    ),
}
NAME_PATTERNS = {word: word + rest for word, rest in _NAMES.items()}

# A ; or & belongs to the value, unless another parameter or command follows it.
_BARE = (
    r"""[^\s\0;&'"`\\]++"""
    r"""(?>(?:\\(?![nrt'"\\])|[;&](?=[^\s\0;&'"`\\])(?![\w. -]{1,40}+=)|'(?=\w))"""
    r"""[^\s\0;&'"`\\]*+)*+"""
)
_QUOTED = (
    r"""(?:[bnrufe]?+(?:"{3}([^"\0]++)"|''([^'\s\0,)][^'\n\0]*+)''|'((?>[^'\\\n\0]++|\\[^\0]|''(?!\0))++)'"""
    r"""|"((?>[^"\\\n\0]++|\\[^\0])++)")|\\{1,7}+['"]([^'"\\\n\0]++))"""
)
_BRACKETED = r"""(\{[^{}\0]{1,2048}+\}|\[[^][\0]{1,2048}+\]|\(['"][^()\0]{1,2048}+\))"""
_SCHEME = r"(?>(?:bearer|basic|token|digest|negotiate|ntlm|apikey|zenapikey) ++)?+"
# As in "ExpiredToken: The provided token has expired".
_PROSE = (
    r"(?<=: )(?:no|yes|not|the|an?|file|bad|invalid|expected|expired|failed|missing|permission"
    r"|unable|could|cannot)(?: [a-z]|\))"
)
_NOT_A_VALUE = rf"(?![bnrufe]['\"]|(?:none|null|true|false)\b|[=:,)}}\]]|{_PROSE})"
_YAML_BLOCK = r"[|>][+-]?+\n ++([^\n\0'\"]++)"
_VALUE = rf"(?:{_QUOTED}|{_YAML_BLOCK}|{_BRACKETED}|{_SCHEME}{_NOT_A_VALUE}({_BARE}))"
_ASSIGNED = (
    r"""(?>\\{0,7}+['"]\]?+(?>, ?["']value["'])?+|: str(?= =))?+"""
    r"""[ \t]{0,40}+(?:=>|:=|[=:]|%3d)[ \t]{0,40}+"""
)
# After a name: "= x", " 'x'" as in SQL, "('x')" as in a call, or ">x</" as in XML.
_GIVEN = (
    rf"""(?:{_ASSIGNED}{_VALUE}|[ \t]++{_QUOTED}|\((?=['"])([^()\0]{{1,512}}+)\)"""
    r"|(?></name>\s*+<value)?+>([^<\0\n]++)</)"
)
# A glance ahead spares most words the closer look.
_GLANCE = r"""(?=[a-z0-9_.-]{0,80}+[ \t]{0,40}+[=:'"\\<>(%bnrufe])"""
_GIVEN_NAMES = (
    *((word, word + _GLANCE + rest + _GIVEN) for word, rest in _NAMES.items()),
    ("_key=", rf"""_key=['"]?(?=[\w+/-]{{{_SHORTEST_KEY}}}){GENERATED}"""),
    ("_pat=", rf"_pat={_VALUE}"),
    *((word, rf"{word}(?<![a-z]{word})(\w{{0,40}}?\d\w*+)") for word in ("pin=", "otp=")),
)
# Between the words of a command: as typed, as Python prints a list, and as we join one.
_GAP = r"""(?:[ \t]++|\\?['"], ?(?=\\?['"]))"""
_ARGUMENT = rf"(?:\0(?!-)([^\0]++)|{_GAP}(?!\\?['\"]?-)(?:{_QUOTED}|({_BARE})))"
IDENTIFIED = r"identified\s++(?>with\s++\S{1,64}+\s++)?+(?:by|as)(?>\s++password\b)?+"

_USER = r"""[\w.@\\-]*+:(?!\d++\s|//)([^\s\0'"]++)"""
_DATABASES = "sql postgres db redis amqp snowflake redshift psycopg psycopg2 odbc"
_LOGINS = (
    (
        "@",
        r"""://[^\s\0:/?#\['"]{0,256}+:(?!\d++(?:[/?;,]|#[^@\s]*?/))"""
        r"""((?>[^\s\0'"@:]++|:(?!//))++(?>@[^\s\0'"/?@,;]{0,256}+(?=@))*+)@""",
    ),
    # These have no @ in a path, so what looks like a port is the start of a password.
    (
        "@",
        rf"://(?:{'|'.join(f'(?<={scheme}://)' for scheme in _DATABASES.split())})"
        r"""[^\s\0:/]{0,64}+:(?!\d++/\w*+')([^\s\0:=",;]{1,256})@""",
    ),
    ("@//", r"/(?<=\w/)([^\s\0/@]++)@//"),
    ("/incomingwebhook/", r"/incomingwebhook/([\w/-]++)"),
    ("code=", rf"code=(?<=[?&]code=)(?=[\w+/%-]{{20}}){GENERATED}"),
    ("@", r"http(?:s?)://([\w-]{20,512}+)@"),
    ("jdbc:oracle:", r"jdbc:oracle:\w++:[\w$#]++/([^\s\0@]{1,128}+)@"),
    ("@tcp(", r":([^\s\0:@]++)@tcp\("),
    ("/api/webhooks/", r"/api/webhooks/\d++/([\w-]++)"),
    ("telegram.org/bot", r"telegram\.org/bot\d++:([\w-]++)"),
    ("hooks.slack.com/", r"hooks\.slack\.com/\w++/\w++/\w++/([\w/]++)"),
)
_PIPED = (
    rf"echo (?>-n )?+(?:{_QUOTED}|([^\s\0|]++)) ?\| ?(?:sudo -s|[^\n\0|]{{0,200}}--password-stdin)"
)
_WORDS = r"""([^\s\0;'"|>{\[][^\s\0;'"]*+(?> (?![\w.-]*+[=:]|[-#&|])[^\s\0;'"]++)++)"""
# Python's calls that take a credential by position, with how many arguments come before it.
_CALL_PLACES = {
    0: "fernet",
    1: ".login auth authentication simple_bind_s oracle.connect",
    2: "mysql.connect mysqldb.connect mssql.connect .getconnection ftp ftp_tls",
}
_PYTHON_ARGUMENT = r"""(?>[^(),'"=\0]++|'[^'\0]*+'|"[^"\0]*+"|\([^()\0]{0,80}+\)){1,8}+,\s*+"""
# The same for commands: what follows their start, and how many words then come before it.
_COMMAND_PLACES = {
    "htpasswd -": (r"[a-z]{0,6}?b[a-z]{0,6}+(?<![ -]nb)(?<![ -]bn)", 2),
    "mc alias set": ("", 3),
    "rabbitmqctl ": ("(?:add_user|change_password)", 1),
}
_BY_POSITION = (
    *(
        (f"{name}(", rf"{re.escape(name)}\(\s*+{_PYTHON_ARGUMENT * before}{_QUOTED}")
        for before, names in _CALL_PLACES.items()
        for name in names.split()
    ),
    *(
        (start, rf"{start}{rest}(?> ++[^\s\0;&|-][^\s\0;&|]*+){{{before}}}(?!\0){_ARGUMENT}")
        for start, (rest, before) in _COMMAND_PLACES.items()
    ),
    (".connect(", r"""(?:oracle|oracledb)\.connect\(['"]\w++/([^\s\0@'"]++)"""),
    ("chpasswd", r""":([^\s\0:'"|]++)['"]? ?\| ?(?>sudo )?+chpasswd"""),
    ("connect to ", rf"connect to \w++ user \S{{1,64}}+ using (?:{_QUOTED}|({_BARE}))"),
)
_ELSEWHERE = (
    *_BY_POSITION,
    # Where an unquoted value may have spaces.
    ("passphrase", rf"passphrase ?[=:] ?{_WORDS}"),
    ("password: ", rf"password: (?:(?<![^\n\0]password: )|(?<=  password: )){_WORDS}"),
    *((f";{word}=", rf";{word}={_WORDS};") for word in ("password", "pwd")),
    ("-key", rf"""-key(?<![\w-]--key)(?<=--key)(?:[=\0]|{_GAP})['"]?{GENERATED}"""),
    ("@", r":([^\s\0:@/]++)@[\w.-]++:\d{2,5}+\b"),
    *((word, rf"{word}(?<=[?&]{word}){GENERATED}") for word in ("code=", "appid=")),
    ("key provided: ", rf"key provided: ({_BARE})"),
    ("--password-stdin", _PIPED),
    ("sudo -s", _PIPED),
    ("securestring ", rf"securestring (?>-string )?+{_QUOTED}"),
    ("password%22", r"password%22%3a(?>%20|\+)?+%22((?>[\w.+-]++|%(?!22))++)"),
    ("password&quot;", r"password&quot;: ?&quot;([^&\0]++)"),
    ("key=", rf"key=(?<=[?&]key=)({_BARE})"),
    ("identified", rf"""{IDENTIFIED}\s++(?:{_QUOTED}|([^\s\0;,'"]++)(?=\s*+(?:;|\0|\Z)))"""),
    ("bearer ", r"bearer (?![a-z]{1,19}+(?![\w-]))([\w.~+/-]{8,}+=*+)(?!\w)"),
    ("identified by", r"""user \S{1,64}+ identified by (?!password\b)([^\s\0;,'"]++)"""),
    ("'authorization', '", r"'authorization', '(?:bearer|basic|token) ([^'\0]++)"),
    # In prose, only a word with a digit in it is taken for the password.
    ("password ", r"password (?>is )?+(?=[a-z]{0,30}+\d)(?=\w{6})" + f"({_BARE})"),
    ("cookie: ", r"""cookie: ([^\n\0'"\\]++)"""),
    ("authorization: ", r"""authorization: (?:aws4-|oauth |digest )([^\n\0'\\]++)"""),
    (
        "private key",
        r"""-----begin [a-z ]{0,30}+(?:(?<=private key)|(?<=key block))"""
        r"""-----((?>[^-\0'"]++|-(?!----end))++)""",
    ),
    (" password ", r"login \S{1,64}+ password (?!for\b)([^\s\0'\"]++)"),
    (
        "-u",
        r"""-u(?<![\w-]-u)(?:\0|\\?['"], ?\\?['"]| *+['"]?)""" + _USER,
    ),
    ("curl -", r"""curl -[a-z]{1,4}(?<=u) ++['"]?""" + _USER),
    ("-user", r"""-user(?:[=\0]|['"], ?['"]| ++['"]?)""" + _USER),
    # Keys that their issuers give a known beginning.
    ("eyj", r"eyj(?<![\w-]eyj)([\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+)"),
    ("gh", r"gh[pousr]_([a-z0-9]{30,}+)"),
    ("github_pat_", r"github_pat_(\w{30,}+)"),
    ("glpat-", r"glpat-([\w-]{20,}+)"),
    ("xox", r"xox[abprs]-([\w-]{10,}+)"),
    ("k_live_", r"k_live_([a-z0-9]{16,}+)"),
    ("sk-", r"sk-(?<![\w-]sk-)(?:proj-|ant-|(?=[a-z0-9]{32}))([\w-]{32,}+)"),
    ("aiza", r"aiza(?<!\waiza)([\w-]{35})(?![\w-])"),
    ("dapi", r"dapi([0-9a-f]{32})"),
    ("hf_", r"hf_(?<!\whf_)([a-z0-9]{30,}+)"),
    ("sg.", r"sg\.([\w-]{22}\.[\w-]{43})"),
    ("ya29.", r"ya29\.([\w.-]{20,}+)"),
    ("hvs.", r"hvs\.([\w-]{24,}+)"),
)
# The first group is a name, which must be a credential's.
_NAMED = (
    ("-", rf"-(?<![\w-]-)-?+(?!no-)([a-z][\w.-]{{2,48}}+)(?={_ARGUMENT})"),
    ("set ", r"set ([a-z]++[._][\w.]{1,48}+) (?!to\b)(?=([^\s\0'\"=;]++))"),
    *(
        (call, rf"""{re.escape(call)}['"]([\w.-]++)['"], *+{_QUOTED}""")
        for call in (".option(", ".set(", ".config(", "property(", "getenv(", "environ.get(")
    ),
    (" value: ", rf"name: ([\w.-]++)\n ++value: {_VALUE}"),
    ('" value=', rf'="([\w.-]++)" value={_QUOTED}'),
)
_REST_OF_COMMAND = r"""[a-z.]{0,8}+(?=[ \0'"])(?=[^\n]{4})((?>[^\n|&\\\0]++|\\[^\0]|\0(?!\0))++)"""
# Programs that take a password by a short option, whose case matters.
_PROGRAMS = {
    **dict.fromkeys(("mysql", "mariadb", "7z"), rf"-p(?<![\w-]-p)(?:{_QUOTED}|({_BARE}))"),
    **dict.fromkeys(
        ("sshpass", "login", "beeline", "mongo", "cqlsh", "cypher-shell"),
        rf"-p(?<![\w-]-p){_ARGUMENT}",
    ),
    **dict.fromkeys(("sqlcmd", "isql", "bcp", "zip"), rf"-P(?<![\w-]-P)(?:{_ARGUMENT}|({_BARE}))"),
    "mysqladmin": rf"password(?<![\w-]password){_ARGUMENT}",
    "smbclient": r"""-U ?[\w/\\]++%([^\s\0'"]++)""",
    "lftp": r"""-u ?\w++,([^\s\0'"]++)""",
    "redis-cli": rf"-a(?<![\w-]-a){_ARGUMENT}",
    "openssl": rf"-[kK](?<![\w-]-[kK]){_ARGUMENT}",
    **dict.fromkeys(("ldap", "vsql"), rf"-w(?<![\w-]-w){_ARGUMENT}"),
    **dict.fromkeys(("sqlplus", "sqlldr", "expdp", "impdp"), r"""[ =\0'"]\w++/([^\s\0@'/]++)"""),
}

_PLAIN = r"""[^()'"]++|"[^"]*+"|'[^']*+'"""
_SKIP = rf"""(?>[^,()'"]++|'[^']*+'|"[^"]*+"|\((?>{_PLAIN}|\((?>{_PLAIN})*+\))*+\))++,\s*+"""
_KEY = r"(?>(?:unhex|sha2|decode)\()?+n?'((?>[^'\0]++|'')++)'"
_OPEN = r"\s*+\(\s*+"
_NO_FORMAT = r"(?!nosign|'(?:csv|tsv|tab|json|parquet|orc|avro|arrow|native|values|auto|nosign))"
# SQL functions that take a key by position.
_CALLS = (
    (
        "crypt",
        rf"crypt(?<=[ed][ne]crypt)(?>_[a-z]{{2,6}})?+{_OPEN}(?:{_SKIP}){{1,2}}?{_KEY}",
    ),
    ("crypt", rf"crypt(?:(?<!\wcrypt)|bypassphrase){_OPEN}{_KEY}"),
    ("sp_addlogin", rf"sp_addlogin\s++n?'\w++',\s*+{_KEY}"),
    ("sp_addlinkedsrvlogin", rf"sp_addlinkedsrvlogin\s++(?:{_SKIP}){{4}}{_KEY}"),
    ("openrowset", rf"openrowset{_OPEN}{_SKIP}(?:'[^']*+'\s*+;\s*+){{2}}{_KEY}"),
    ("hmac", rf"hmac{_OPEN}{_SKIP}{_KEY}"),
    *(
        (name, rf"{name}(?:{_OPEN}|cluster{_OPEN}{_SKIP}){_SKIP}{_NO_FORMAT}{_SKIP}{_KEY}")
        for name in ("s3", "gcs", "iceberg", "deltalake", "hudi")
    ),
    *(
        (name, rf"{name}(?>secure)?+{_OPEN}(?:{_SKIP}){{3}}(?>{_SKIP})?+{_KEY}")
        for name in ("postgresql", "mysql", "mongodb", "remote", "azureblobstorage")
    ),
)


# A line of a .pgpass file: host:port:database:user:password.
_PGPASS = (
    r"""(?<![\w.:*/${}-])[\w.*/${}-]++:(?:%s|\*)(?>:(?:\*|[a-z_$][\w.@${}-]*+)){2}:"""
    r"""((?>[^\s\0'"\\]++|\\[:\\])++)"""
)
_PGPASS_ANY_PORT = _PGPASS % r"\d{2,5}+|\$[\w{}]++"
# Without the file's name, only PostgreSQL's usual ports tell such a line from other text.
_PGPASS_USUAL_PORT = _PGPASS % r"543\d|6432"
_USUAL_PORTS = (":543", ":6432:", ":*:")
_BARE_OPTIONS = ("--pat ", "--pin ")
_TABLES = (_LOGINS, _ELSEWHERE, _CALLS, _GIVEN_NAMES, _NAMED)
_COMMONEST_FIRST = " eatisnorlc_dup.m,hgfb-:wyv/'=(kx"


def _by_rarest_character(words: Iterable[str]) -> dict[str, set[str]]:
    groups: dict[str, set[str]] = {}
    for word in words:
        rarest = min(word, key=_COMMONEST_FIRST[::-1].find)
        groups.setdefault(rarest, set()).add(word)
    return groups


_WORDS_BY_CHARACTER = _by_rarest_character(
    [*(word for word, _ in chain(*_TABLES)), *_PROGRAMS, *_USUAL_PORTS, *_BARE_OPTIONS, "pgpass"]
)


@lru_cache(maxsize=4096)
def is_credential_name(name: str) -> bool:
    """``DB_PASS`` and ``apiKeys`` are. ``passenger_id``, ``token_type`` and ``s3_key`` are not."""
    name = _BEFORE_CAPITAL.sub("_", name[-100:]).lower()
    return bool(_WHOLE_NAMES.search(name)) or any(
        word in name and compiled(pattern + r"\Z").search(name)
        for word, pattern in NAME_PATTERNS.items()
    )


def compile_patterns() -> None:
    """For a process whose forks would each compile the same ones."""
    for _, pattern in chain(*_TABLES):
        compiled(pattern)
    mask_credentials(f"{' -x '.join(_PROGRAMS)} /a=b password")
    is_credential_name(" ".join(_NAMES))


def is_generated_key(name: str, value: str) -> bool:
    """``{"key": "x9K2mQ7z"}`` holds a credential, and ``{"key": "orders"}`` does not."""
    name = name.lower()
    is_key = name == "key" or (name.endswith("_key") and len(value) >= _SHORTEST_KEY)
    return is_key and bool(compiled(GENERATED).fullmatch(value.lower()))


def mask_credentials(text: str) -> str:
    """Free text without the credentials that its own form gives away."""
    return _masked(text, _in_text(text))


def mask_each(texts: Iterable[str]) -> dict[str, str]:
    """What each text becomes, or nothing if none changes. One search serves them all."""
    distinct = list(dict.fromkeys(texts))
    joined = BETWEEN_TEXTS.join(distinct)
    if (masked := mask_credentials(joined)) == joined:
        return {}
    if len(parts := masked.split(BETWEEN_TEXTS)) != len(distinct):
        parts = list(map(mask_credentials, distinct))
    return dict(zip(distinct, parts, strict=True))


def may_hold_login(name: str) -> bool:
    return "@" in name or "hooks" in name or ("=" in name and _has_parameters(name))


def _has_parameters(name: str) -> bool:
    return "=" in name and bool(re.search("[?&; ]|jdbc:", name))


def mask_address(name: str) -> str:
    """A name or namespace, in which only a login or a parameter can be a credential."""
    if not may_hold_login(name):
        return name
    # A name may begin with a partition.
    before = "./" if compiled(r"[\w.-]++=[^\s;/]*+/").match(name) else ""
    lowered = _without_partitions(before + lower(name))[len(before) :]
    spans = _found(_LOGINS, lowered)
    if _has_parameters(name):
        given = ((word, f"{pattern}={_VALUE}") for word, pattern in NAME_PATTERNS.items())
        # A short "key" is more likely to say which data is meant.
        spans += _found((*given, ("key=", r"key=(?<=[?&]key=)([\w-]{20,}+)")), lowered)
    return _masked(name, spans)


def mask_keys_in_calls(sql: str) -> str:
    return _masked(sql, _found(_CALLS, lower(sql))) if "'" in sql else sql


def lower(text: str) -> str:
    """In lower case, with every character in its place. One letter would become two."""
    return text.replace("\u0130", "i").lower()


def _in_text(text: str) -> list[Span]:
    lowered = lower(text)
    if not (words := _words_in(lowered)):
        return []
    logins, elsewhere, calls, given, named, programs = _called_for(words)
    spans = _found(logins + elsewhere + (calls if "'" in text else ()), lowered)
    if given:
        spans += _found(given, _without_partitions(lowered))
    if given or words.intersection(_BARE_OPTIONS):
        for _, pattern in named:
            matches = compiled(pattern).finditer(lowered)
            spans += [one.span(one.lastindex or 0) for one in matches if is_credential_name(one[1])]
    if programs and ("-" in text or "/" in text):
        spans += _in_commands(programs, text, lowered)
    if "pgpass" in words or words.intersection(_USUAL_PORTS):
        line = _PGPASS_ANY_PORT if "pgpass" in words else _PGPASS_USUAL_PORT
        spans += _found([(":", line)], lowered)
    return spans


def _words_in(lowered: str) -> frozenset[str]:
    """Those that call for a pattern. One character is far quicker to look for than a word."""
    groups = [words for rarest, words in _WORDS_BY_CHARACTER.items() if rarest in lowered]
    return frozenset([word for words in groups for word in words if word in lowered])


@lru_cache(maxsize=256)
def _called_for(words: frozenset[str]) -> list[tuple[tuple[str, str], ...]]:
    tables = (*_TABLES, _PROGRAMS.items())
    return [tuple(row for row in table if row[0] in words) for table in tables]


def _in_commands(programs: Iterable[tuple[str, str]], text: str, lowered: str) -> Iterator[Span]:
    for program, option in programs:
        line = compiled(program + _REST_OF_COMMAND)
        search = compiled(option).search
        for command in line.finditer(lowered):
            # One line can hold the program several times.
            at, end = command.span(1)
            while match := search(text, at, end):
                yield match.span(match.lastindex or 0)
                at = lowered.find(program, match.end(), end)
                if at < 0:
                    break


def _without_partitions(lowered: str) -> str:
    """Hide the ``=`` of ``prices/token=BTC/``. Only read backwards does it come first."""
    if "/" not in lowered or "=" not in lowered or "jdbc:teradata" in lowered:
        return lowered
    return compiled(r"=(?=[\w.-]{1,64}+/[^\s\0])").sub("~", lowered[::-1])[::-1]


def _found(patterns: Iterable[tuple[str, str]], lowered: str) -> list[Span]:
    return [
        match.span(match.lastindex or 0)
        for word, pattern in patterns
        if word in lowered
        for match in compiled(pattern).finditer(lowered)
    ]


def _masked(text: str, spans: list[Span]) -> str:
    kept: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not kept:
            kept.append(text[done:start])
        if end > done:
            done = end
    return MASK.join([*kept, text[done:]])
