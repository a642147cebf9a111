"""The ways in which secrets are written. `python -m tools.secret_forms` makes `secrets.json` of them.

Each pattern must mean the same in Python and JavaScript. Its first group is the context that stays. Whatever it
reads without consuming is bounded, which keeps it linear.

A pattern is tried only on text that has one of its `parts`, one of its whole `words`, or one of its `runs` of so many
letters, digits, dashes and underscores.
"""

import json
from typing import Any

from reflection_guard.text.redact import SECRETS
from tools.secret_makers import OPTIONS, POSITIONS, PREFIXES, WEBHOOKS


def _any(*choices: str) -> str:
    return f"(?:{'|'.join(choices)})"


def _form(name: str, kept: str, secret: str, *, cased: bool = False, **hints: Any) -> dict[str, Any]:
    return {"name": name, "pattern": f"({kept}){secret}", "ignoreCase": not cased} | hints


# Values

QUOTE = r"""(?:\\{0,7}["'`]|[“‘])"""
OPEN = rf"""{QUOTE}(?:""|'')?(?![\s,;)|])"""  # a quote that is followed by these closes something
_END = r"""(?=[\s"'`\\,;)}\]]|$)"""
_CHARACTER = r"""[^\s"'`\\]"""
NO_REFERENCE = "(?!{})".format(
    _any(
        r"\[(?:REDACTED|forgotten)|\\?\$[{(]|\$env:|\{\{|<%|#\{|\*\*\*|\.\.\.|…|xxx|your[_-]|op://|process\.env|os\.env",
        r"\\?\$(?:[A-Za-z_]{1,60}(?:_\w{1,30}|[0-9])?|[0-9])(?![\w!#%^*$])|%\w{1,40}%|%s\b|%\(",
        r"<[\w .-]{1,40}>|\{[\w.\[\]]{1,40}\}|\[\^|\.[*+]|~/|\.{1,2}/",
        r"/(?:run|etc|var|home|tmp|usr|Users|path|dev|opt|app)/",
        rf"(?:true|false|null|none|nil|undefined|required|optional|yes|no){_END}",
    )
)
QUOTED = _any(
    r'(?<=\\")(?:[^"\\\n]|\\(?!\\{0,7}"))+',
    r'(?<=")(?:[^"\\\n]|\\[^\n])+',
    r"(?<=')(?:[^'\\\n]|\\(?!\\{0,7}'))+",
    r"(?<=`)[^`\n]+",
    r"(?<=[“‘])[^”’\n]+",
)
BARE = r"""(?:[^\s"'`\\;,&<]|\\(?![\\"'`n])|[;,](?=[^\s"'\\])|&(?!&\s)|<(?!/))+"""
VALUE = NO_REFERENCE + _any(QUOTED, BARE)
# A name, a call or a file, as code has them where a secret could stand.
NO_CODE = "(?!{})".format(
    _any(
        r"[A-Za-z_][\w.:]{0,60}[(\[](?:[A-Za-z_.]{0,40}[\s\"'\\,)\]]|[0-9]{1,3}[\]),]|\{)",
        rf"[A-Za-z_]{{1,30}}(?:[?!]?\.[A-Za-z_]{{1,40}}){{1,6}}!?{_END}",
        rf"[\w./-]{{1,100}}\.(?:[jt]sx?|py|go|rs|md|json|ya?ml|toml|txt|pem|key|sh|env|html|css)(?::[0-9]+)?\.?{_END}",
        r"https?://|[a-z]{2,20}/[a-z.-]{2,30}/|(?:sha|base|utf|aes|argon|oauth|pbkdf|[hre]s)-?[0-9]{1,3}[a-z]{0,2}\b",
        rf"[0-9]{{1,3}}-?[a-z]{{1,10}}\.?{_END}",
        r"[0-9]{4}-[0-9]{2}-[0-9]{2}|v?[0-9]{1,3}\.[0-9]|[-=(\[{]|\*\*|//",
    )
)


def _odd(shortest: int) -> str:
    """What no word is: it has a digit, or a sign inside it."""
    sign = r"(?:[0-9]|[A-Za-z][!@#%^&*$+][A-Za-z!@#%^&*$])"
    return rf"(?={_CHARACTER}{{{shortest}}})(?={_CHARACTER}{{0,60}}?{sign}){NO_CODE}"


def _long(shortest: int) -> str:
    """What a machine drew: letters and digits take turns in it."""
    turns = r"(?:[0-9][A-Za-z]{1,12}[0-9]|[A-Za-z][0-9]{1,3}[A-Za-z]|[A-Za-z][0-9]{4}|(?:[a-f0-9]{4}-){3})"
    return rf"(?={_CHARACTER}{{{shortest}}})(?=[\w+/=.~:|!@#%^&*$-]{{0,60}}?{turns}){NO_CODE}"


_DASHED = rf"(?=[A-Za-z]{{2,12}}(?:-[A-Za-z]{{2,12}}){{3,8}}\.?{_END})"
ODD, LONG = _odd(6), _long(16)
_RANDOM = (
    r"(?=[\w+/-]{20})(?=[\w+/-]{0,40}?[0-9][A-Za-z])"
    r"(?=(?:[\w+/-]{0,20}?[a-z][0-9]{0,3}[A-Z]){3})(?![\w+/-]{0,60}?[a-z]{8})(?!sha[0-9]|/|[a-z]{2,8}_0)[\w+/-]+={0,2}"
)

# Names

PASSWORD = _any(
    r"pass(?:word|wd|phrase|code|wort)|contrase[nñ]a|mot de passe|(?<![a-z])psk|mnemonic|(?:seed|recovery)[ _-]?phrase",
    r"(?:[_.-]|db|ssh|admin|root|user|smtp|store|key|require)(?:pass|pwd?)",
)
SHORT_PASSWORD = r"(?:(?<![a-z])(?:pass|pw|pin|otp|senha)|pwd)"
_KINDS_OF_KEY = (
    "api|access|secret|private|priv|account|auth|signing|encryption|master|licen[sc]e|service|role|app|application"
    "|client|admin|subscription|shared|session|deploy|write|hmac|jwt|aes|webhook|consumer|functions|integration|routing"
)
TOKEN = _any(rf"secret|token|(?:{_KINDS_OF_KEY})[ _.-]?key", r"credentials?|(?<![a-z])creds")
MAYBE = _any(
    r"key|auth|authorization|bearer|salt|pepper|hmac|jwt|cookie|(?<![a-z])(?:pat|sid|sk)",
    r"sess(?:ion|id|ionid)(?![\W_]{1,12}[0-9a-f]{8}-)",  # a UUID there is an id
)
_NO_PLAIN_KEY = "".join(f"(?<!{kind}.key)(?<!{kind}key)" for kind in ("cache", "public", "idempotency", "partition"))
_SUFFIX = (
    r"(?:[_.-]?(?:base(?:64)?|key|value|prod(?:uction)?|live|dev|staging|test|b64|data|string|old|new|[0-9])){0,2}"
)
_ANY_SUFFIX = r"(?![\w.-]{0,30}(?:id|file|path|name|url|uri|hash|sha|arn|dir|ref)\b)[\w.-]{0,30}"
_PASSWORDS = ["pass", "pw", "psk", "contrase", "mnemonic", "phrase"]
_TOKENS = ["secret", "token", "key", "cred"]
_MAYBES = ["auth", "bearer", "salt", "pepper", "hmac", "jwt", "cookie", "sess"]
NAME = _any(PASSWORD, SHORT_PASSWORD, TOKEN)
NAMED: dict[str, Any] = {"parts": _PASSWORDS + _TOKENS, "words": ["pin", "otp", "senha"]}

# What comes between a name and its value

_CLOSE = rf"{QUOTE}?\]?\*{{0,2}}"
_TYPE = r"(?:: ?&?[\w.\[\]]{1,20}(?= ?=)| string(?= =)|\[\])?"
IS = rf"{_CLOSE}{_TYPE}[ \t]{{0,30}}(?:=>|[:?]=|[=!]==?|<-|->|[=:：]|%3D)(?:\*\*|__)?[ \t]{{0,30}}"
_WRAPPED = r"(?:(?:Secret\w{0,6}|String::from|Some|\[\]byte|Buffer\.from|new String)\()?[bru@]?"
_LINE = r"(?:\r?\n|\\n)"
BESIDE = _any(
    rf"{_CLOSE}\)?[ \t]{{0,3}}(?:,|\|\||\?\?|or|\(|\)\.(?:fill|type|send_?keys)\()\s{{0,20}}(?:default=)?b?{OPEN}",
    rf"{_CLOSE}[\s,{{]{{1,40}}(?:type = string\s{{1,20}})?{QUOTE}?(?:\w{{0,9}}value|default|content){IS}(?:{OPEN})?",
    rf"(?:</key>\s{{0,20}}<string>|{QUOTE}?>\s{{0,20}}(?:<!\[CDATA\[|<value>)?)",
    rf"{_CLOSE}[:=] ?(?:[|>]-?)?{_LINE}{{1,2}}[ \t]{{0,30}}(?:```\w{{0,9}}\n|- )?(?:{OPEN})?",
    rf"{_CLOSE}(?: {{1,30}}\| {{1,30}}|:-|&quot;: ?&quot;)(?:{OPEN})?",
)
_WORDS = r"(?:'s)?(?: [\w@.'’()/-]{1,40},?){0,8}?"
_SAYS = (
    r"(?: (?:is|was|are|be|to|as|now|use|try|it['’]?s|reads|ist|es|est)(?: now| just| still)?:?|['’]s|[:,]| [-=–—→]>?)"
)
_EMPHASIS = rf"(?:\*\*|\()?(?:{OPEN})?"
_ARGUMENTS = r"(?:[^\n;|&\\]|\\[\s\S]){0,200}?"
_SAME_COMMAND = "(?= )" + _ARGUMENTS
_GAP = r"""(?:[ =]|["'], ?) {0,3}"""  # also in a list of arguments
_ARGUMENT = r"""(?:"[^"\n]{0,100}"|'[^'\n]{0,100}'|[\w.$\[\]]{1,60})"""
_START = r"(?:^|[^\w-]|\\n)"
_ENDS_WORD = r"""(?=[.,;:)]{0,2}(?:[\s"'`\\|<”’]|\*\*|$))"""
_EMAIL = r"[\w.+-]{1,60}@[\w-]{1,40}(?:\.[a-z]{2,12}){1,3}"
_USUAL_USER = rf"(?:{_EMAIL}|admin(?:istrator)?|root|postgres|ubuntu|guest|demo|test(?:user)?|sa|pi)"
_TERMS = (
    "sha|base|utf|aes|argon|oauth|auth0|pbkdf|md5|i18n|e2e|k8s|ec2|x509|ed25519|int|float|ipv|http|python|node|win"
    "|web3|rfc|iso|cve|[hre]s256|2fa|1password|s3|v[0-9]"
)
# What a person makes up for a password. With no name beside it, it must look less like other things than `ODD` does.
SHAPED = (
    rf"(?!(?:[a-z]{{0,12}}_)?(?:{_TERMS})[0-9A-Z_-]|(?:{_TERMS})\b|[0-9a-f-]{{7,64}}{_ENDS_WORD}|{_EMAIL})"
    rf"{NO_REFERENCE}{NO_CODE}(?=[\w!@#%^&*$+?-]{{7}})"
    + _any(
        r"(?=[\w-]{0,30}[A-Za-z0-9][!@#%^&*$+?]{1,3}[A-Za-z0-9]|[\w-]{0,30}[0-9][\w-]{0,30}[!#%*$])"
        r"(?=\S{0,30}[0-9])(?=\S{0,30}[A-Za-z]{2})",
        r"(?=[A-Za-z]{1,20}[!@#%^&*$][A-Za-z!@#%^&*$]{3})",
        r"(?=[A-Za-z]{4,30}_?[0-9]{2}|[A-Za-z]{1,20}[0-9]{1,4}[A-Za-z]{2}|[0-9]{2,4}[A-Za-z]{6})",
        r"(?=(?:[A-Za-z]{3,12}[_-]){2,4}[0-9]{2})",
    )
    + rf"[\w!@#%^&*$+?-]{{7,40}}{_ENDS_WORD}"
)
# Letters alone, unless they are what one says about a password. The endings are those of adjectives and participles.
_NO_REMARK = (
    r"(?![a-z]{1,20}(?:ed|ing|ly|[ai]ble|ive|[ea]nt|ect|[oa]ry|al|ous|less|ful|ion|where|text|case|ic|ete|ate|ure|en)\b"
    r"|(?:invalid|unknown|unique|already|garbage|enough|default|passwords?|readonly|rubbish|nonsense|sensible)\b)"
)
_SECRET_WORD = r"\b(?:pass(?:word|wd|phrase|code)s?|pwd?|creds|credentials?|log-?ins?|secrets?|wi-?fi|unlock)\b"
_NEAR = r"(?:(?!\[REDACTED)[^\n]|\n(?!\n\n))"
_COLUMN = (
    rf"[\"'`*]{{0,2}}(?:\w{{1,12}}[ _]){{0,2}}(?:{PASSWORD}|pass|pwd?|secret|token|(?:api|access|secret)[ _]?key)"
    r"[\"'`*]{0,2}"
)


def _table(name: str, cell: str, bar: str) -> dict[str, Any]:
    """A match can't begin again at the heading, so the rows below the first secret go with it."""
    columns = (
        rf"(?:{cell}{bar}){{{n}}} {{0,30}}{_COLUMN} {{0,30}}(?:{bar}[^\n]{{0,200}})?\r?\n(?:[^\n]{{1,300}}\n){{0,5}}?"
        rf"(?:{cell}{bar}){{{n}}} {{0,30}}[\"'`]?"
        for n in range(7)
    )
    value = rf"(?:{ODD}|(?<!, )(?=[a-z]{{8,40}}{_END}){_NO_REMARK}){NO_REFERENCE}(?:(?!{bar})[^\s\"'`])+"
    rows = rf"(?:[^\n]{{0,300}}(?:\n(?=[^\n]{{0,100}}{bar})[^\n]{{1,300}})+)?"
    return _form(name, r"(?:^|\n)" + _any(*columns), value + rows, parts=_PASSWORDS + _TOKENS)


FORMS = [
    _form(
        "private key",
        "",
        r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}(?:PRIVATE KEY|Static key)[A-Z0-9 ]{0,10}-{4,5}"
        r"(?:[A-Za-z0-9+/=\s:,\\.]|-(?!-))*(?:-{4,5} ?END [A-Za-z0-9 ]{0,50}-{4,5})?",
        cased=True,
        parts=["-begin ", "- begin "],
    ),
    _form("PuTTY key", r"Private-Lines: [0-9]{1,3}\s{1,2}", r"(?:[\w+/=]{16,}\s{0,2})+", parts=["private-lines"]),
    _table("column of a table", r"[^\n|,;\t]{0,80}", r"[|,;\t]"),
    _table("column set off by spaces", r"(?:\S{1,60}(?: \S{1,60}){0,2})?", " {2,40}(?! )"),
    _form("token with a known prefix", _START, _any(*PREFIXES), cased=True, runs=[16], words=["xoxb", "xoxp"]),
    _form("Telegram bot token", "^|[^0-9]", r"[0-9]{8,11}:AA[\w-]{30,}", cased=True, parts=[":aa"]),
    _form("webhook address", _any(*WEBHOOKS), r"[\w/@-]{16,}", parts=["hook"]),
    _form(
        "password in an address",
        r":\\?/\\?/[^\s:/\"']{0,100}:",
        NO_REFERENCE + r"(?![0-9]{2,5}[/?\"'])[^\s\"']{1,200}(?=@[\w\[$/{])",
        parts=["://", ":\\/"],
    ),
    _form(
        "token in an address",
        r"\bhttps?://",
        NO_REFERENCE + r"[\w.~%+=-]{16,300}(?=(?::[^\s/@]{0,40})?@)",
        parts=["://"],
    ),
    _form(
        "signature in an address",
        r"[?&](?:sig|(?:x-\w{3,4}-)?signature|key|auth|code|appid|hapikey|sas|jwt)=",
        r"(?=[\w%+/=.-]{0,100}[0-9])[\w%+/=.-]{16,}",
        parts=["?", "&sig"],
    ),
    _form(
        "password before a host",
        rf"{_START}[\w.-]{{1,40}}:(?!//)|thin:\w{{1,40}}/",
        NO_REFERENCE + r"[^\s\"']{4,100}(?=@(?:tcp\(|unix\(|//|[\w.-]{1,60}:[0-9]{2}))(?<!REDACTED\])",
        parts=["@tcp(", "@unix(", "thin:"],
    ),
    _form(
        "line of .pgpass",
        r"[\w*]:(?:[56]43[0-9]|\*):[\w*-]{1,60}:[\w*.-]{1,60}:",
        NO_REFERENCE + BARE,
        parts=[":543", ":643", ":*:"],
    ),
    _form(
        "authorization header",
        rf"authorization(?:{IS}|{QUOTE}?[, ] ?){QUOTE}?(?:[a-z][\w-]{{2,20}} (?:token=)?{QUOTE}?)?",
        _any(_odd(8), r"(?=[a-z+/]{16}|[a-z]{8,16}=)" + NO_CODE) + NO_REFERENCE + BARE,
        parts=["authorization"],
    ),
    _form(
        "bearer token",
        rf"\b(?:bearer {{1,3}}(?={_odd(10)}|[a-z]{{20}})|basic (?={LONG}|[\w+/]{{11,200}}=))",
        NO_REFERENCE + BARE,
        words=["bearer", "basic"],
    ),
    _form(
        "cookie",
        rf"(?:\bcookies?{IS}|(?:--cookie|\bcurl{_SAME_COMMAND} -b) ){QUOTE}?[\w.-]{{1,60}}=",
        rf"{NO_REFERENCE}{BARE}(?:; [\w.-]{{1,60}}=(?:{BARE})?){{0,60}}",
        parts=["cookie", " -b "],
    ),
    _form(
        "quoted password",
        rf"{PASSWORD}{_SUFFIX}{IS}{_WRAPPED}{OPEN}",
        rf"(?=[^\n\"'`]{{3}}){NO_REFERENCE}{QUOTED}",
        parts=_PASSWORDS,
    ),
    _form(
        "bare password",
        rf"(?:{PASSWORD}|;pwd){_SUFFIX}"
        + _any(
            r"=",
            # Alone on its line, as in YAML. A type or a variable would stand there too.
            rf"{IS}(?!str|bool|any\b|text\b|\w{{0,20}}(?:pass|pw))(?=[\w-]{{6,100}}(?:{_LINE}|$))",
        ),
        rf"(?={_CHARACTER}{{3}})(?!\w{{0,20}}pass(?:word|wd)?[,)]){NO_CODE}{NO_REFERENCE}{BARE}",
        parts=_PASSWORDS,
    ),
    _form(
        "secret in a variable",
        rf"(?:SECRET|TOKEN|CREDENTIALS?|(?:{_KINDS_OF_KEY.upper()})_?KEY){_SUFFIX.upper()}(?:=|: )(?:{OPEN})?",
        rf"(?={_CHARACTER}{{8}})(?![A-Z_]{{1,60}}{_END}){NO_CODE}{VALUE}",
        cased=True,
        parts=_TOKENS,
    ),
    _form(
        "quoted secret",
        rf"(?:secret|(?:api|secret|private|signing)[_-]?key|(?:access|auth|refresh|api|bot)[_-]?token){_SUFFIX}"
        rf"{IS}{_WRAPPED}{OPEN}",
        rf"(?=[^\n\"'`]{{8}}){NO_REFERENCE}{QUOTED}",
        parts=_TOKENS,
    ),
    _form(
        "secret's name and an odd value",
        rf"{NAME}{_SUFFIX}(?:{IS}(?:{_WRAPPED}{OPEN})?|{BESIDE})",
        _any(ODD, _DASHED, r"(?=[a-z]{24})" + NO_CODE) + VALUE,
        **NAMED,
    ),
    _form(
        "likely name and a drawn value",
        rf"(?:{NAME}{_ANY_SUFFIX}|{MAYBE}{_NO_PLAIN_KEY}{_SUFFIX})(?:{IS}\[?(?:{_WRAPPED}{OPEN})?|{BESIDE})",
        LONG + VALUE,
        parts=_PASSWORDS + _TOKENS + _MAYBES,
        words=["pat", "sid", "sk"],
    ),
    _form(
        "secret's name as an option",
        rf"(?:\s|{QUOTE})--?(?!no-)[\w.-]{{0,30}}?(?:{PASSWORD}|pass|pwd?|{TOKEN}|auth){_GAP}(?:{OPEN})?",
        r"(?![-<>|&]|(?:env|file|stdin)\b)"
        rf"(?:{ODD}|(?<=password.)(?![a-z]{{1,7}}\b)|(?<=[\"'])(?=[^\n\"']{{8}})){VALUE}",
        parts=_PASSWORDS + _TOKENS + ["-auth"],
    ),
    *(
        _form(
            f"option of {programs.split('|')[0]}",
            rf"\b(?:{programs}){_SAME_COMMAND} {option}(?:{OPEN})?",
            rf"(?![-<>|&]){VALUE}",
            cased=True,
            words=words.split(),
        )
        for words, programs, option in OPTIONS
    ),
    *(
        _form(
            f"argument of {words.split()[0]}",
            rf"\b(?:{before}) {{1,3}}(?:{OPEN})?",
            rf"(?![-<>|&]){VALUE}",
            words=words.split(),
        )
        for words, before in POSITIONS
    ),
    _form(
        "password after a user's option",
        rf" (?:-[uU]|--user(?:name)?)[ =]?[\w.@\"'-]{{1,60}}(?: {_ARGUMENTS})? -[pP] ?(?:{OPEN})?",
        rf"(?![0-9:.]{{2,30}}(?:/tcp)?{_END})(?![\w.-]{{0,40}}/){_odd(8)}{VALUE}",
        cased=True,
        parts=[" -p"],
    ),
    _form(
        "secret piped to a program",
        rf"\b(?:echo|printf)(?: -[ne])?(?: ['\"]%s(?:\\n)?['\"])? (?:{OPEN})?",
        r"(?=(?:(?!&& |; )[^\n|]){1,300}\|[^\n|;&]{0,100}?"
        r"(?:(?:password|token|key)-stdin|--with-token|sudo -[a-z]?S\b|passwd|\blogin\b|kinit"
        rf"|secrets? (?:set|put|create|versions)|env add|passphrase-fd|cryptsetup|pass insert)){VALUE}",
        cased=True,
        words=["stdin", "token", "sudo", "chpasswd", "passwd", "login", "kinit", "secret", "secrets", "env", "insert"],
        parts=["passphrase-fd", "cryptsetup"],
    ),
    _form(
        "answer to a prompt for a password",
        rf"(?:assword[^\n]{{0,20}}?[\s{{;]{{1,20}}send(?:line)?(?: --)?[ (]|\bAUTH (?:default )?)(?:{OPEN})?",
        _odd(8) + VALUE,
        cased=True,
        words=["send", "sendline", "auth"],
    ),
    _form(
        "secret fed to a program",
        rf"(?:-stdin|--with-token|sudo -S|passwd|\blogin|kinit|secret ){_ARGUMENTS}<<< ?(?:{OPEN})?",
        VALUE,
        parts=["<<<"],
    ),
    _form(
        "password in SQL",
        rf"\b(?:identified (?:with \w{{1,30}} )?by|password(?: for \S{{1,60}} =)?) ?\(?N?(?=\\{{0,7}}'){OPEN}"
        rf"(?<!password')|\bidentified by (?!password)(?:{OPEN})?",
        VALUE,
        words=["identified", "password"],
    ),
    _form(
        "password as a call's last argument",
        r"(?:auth(?:enticat\w{1,5}|Header)?|login|sign_?in\w{0,25}|credentials?|connect(?:ion)?|PDO|mysqli|bind(?:_s)?"
        rf"|jwt\.(?:sign|verify|encode|decode)|hmac)"
        rf"(?: ?[=:] ?)?[(\[](?:(?:{_ARGUMENT}|\{{[^\n}}]{{0,100}}\}}), ?){{1,3}}"
        rf"b?{OPEN}",
        rf"(?![\w.]{{1,40}}@\w{{1,40}}\.[a-z]){ODD}{VALUE}",
        parts=["auth", "login", "signin", "sign_in", "cred", "connect", "pdo(", "mysqli", "bind", "jwt.", "hmac"],
    ),
    _form(
        "key given to a client",
        rf"(?:fernet|client|stripe|openai|hmac\.new|bot|\.login|\.init|hash(?:pw|sync)?)\(b?{OPEN}",
        LONG + VALUE,
        parts=['("', "('", "(b", "(\\"],
    ),
    _form(
        "password in a sentence",
        rf"(?:{PASSWORD}|(?<![a-z])(?:pw|pwd|pass(?= is)|login(?= is)|pin(?= is| code))){_CLOSE}"
        rf"(?:{_WORDS}{_SAYS})?(?:[ \t]{{1,30}}|: ?{_LINE}{{1,2}}){_EMPHASIS}",
        _any(ODD, _DASHED, r"(?=[0-9]{4,12}\b(?! [a-z]{3,12}s\b))(?<=is )", r"(?<=is [\"'“`])") + VALUE,
        parts=_PASSWORDS,
        words=["login", "pin"],
    ),
    _form(
        "secret made of words",
        rf"(?:pass(?:word|phrase)|mnemonic|(?:seed|recovery)[ _-]?phrase)(?:{IS}| is:? )",
        r"(?:(?:[a-z]{4} ){3}[a-z]{4}\b|(?:(?!(?:the|and|you|for|that|with|not) )[a-z]{3,8} ){11,23}[a-z]{3,8})",
        parts=["password", "phrase", "mnemonic"],
    ),
    _form(
        "token in a sentence",
        rf"(?:{TOKEN}|\bkey|\bpat){_SUFFIX}{_CLOSE}(?:{_WORDS}{_SAYS})?(?:[ \t]{{1,30}}|: ?{_LINE}{{1,2}}){_EMPHASIS}",
        _any(LONG, r"(?<=is )" + _odd(10)) + VALUE,
        parts=_TOKENS,
        words=["pat"],
    ),
    _form(
        "secret before its name",
        rf"(?:^|\s)(?:{OPEN})?",
        rf"(?=\S{{6,200}} (?:is|as|for) (?:the|my|our|your|a)(?: [\w-]{{1,20}}){{0,2}} (?:password|passphrase|pw|token"
        rf"|secret|api key)(?:[.,!]|$| (?:for|to|and|if|when|on|in)\b|\n)){ODD}{VALUE}",
        words=["password", "passphrase", "pw", "token", "secret", "key"],
    ),
    _form(
        "user and password in a sentence",
        rf"\b(?:(?:log|sign) ?in|cred(?:ential)?s|(?:basic[ _])?auth){_CLOSE}(?:{_WORDS}(?:{_SAYS}| with| using))?[ =]"
        rf"{QUOTE}?[\w.@+-]{{2,60}}{QUOTE}?(?: ?/ ?|:| and | with )(?:{OPEN})?",
        rf"(?![\w.-]{{1,60}}/|{_EMAIL}|\S{{1,60}} / ){_odd(8)}{VALUE}",
        words=["login", "log", "sign", "signin", "creds", "credentials", "auth"],
    ),
    _form(
        "drawn value near a secret's name",
        r"(?:[Pp]assword|PASSWORD|[Ss]ecret|SECRET|[Tt]oken|TOKEN|\b[Kk]ey|_KEY|[Cc]redential)"
        r"[\s\S]{0,100}?[\s\"'`=:,(>]",
        _RANDOM,
        cased=True,
        runs=[20],
    ),
    _form(
        "password after the user in a call",
        _any(
            r"(?:log_?[io]n|sign_?in\w{0,25}|authenticate|credentials?|(?:basic|digest|ntlm)_?auth\w{0,15}|bind_s"
            rf"|\bauth(?: ?[=:] ?)?)[(\[]\s{{0,20}}{_ARGUMENT},",
            rf"(?:connect|getConnection|PDO|mysqli|FTP(?:_TLS)?)\(\s{{0,20}}{_ARGUMENT},\s{{0,20}}{_ARGUMENT},",
        )
        + rf"\s{{0,20}}{OPEN}",
        rf"(?=[^\n\"'`]{{5}})(?!{_EMAIL}){NO_CODE}{VALUE}",
        parts=["login", "logon", "log_", "signin", "sign_in", "auth", "cred", "bind_s", "connect", "pdo(", "mysqli"],
        words=["ftp"],
    ),
    _form(
        "password in an inserted row",
        _any(
            *(
                rf"\((?:[\w\"`]{{1,40}}, ?){{{n}}}{_COLUMN}[^\n)]{{0,200}}\)\s{{1,20}}values\s{{0,20}}"
                rf"\((?:{_ARGUMENT}, ?){{{n}}}(?:\w{{1,10}}\()?'"
                for n in range(5)
            )
        ),
        VALUE,
        words=["values"],
    ),
    _form(
        "password after a user's name",
        _any(
            rf"(?:^|[\s\"'`(=]){_USUAL_USER}{QUOTE}?(?: ?[/:|] ?| - | and | with |,(?= ?{QUOTE}) ?)",
            r"\b(?:user(?:name)?|account|(?:in|connect|ssh)(?: \S{1,40}){0,4} as)(?: is|:)? \S{1,60}"
            r"(?: ?/ ?|,? (?:and|with|using|pass|p:) |, )",
            r"\b(?:log ?in|sign ?in|creds|credentials|account|use|try)\b[^\n]{0,80}? [\w.@-]{2,60} / ",
            r"\bu: ?\S{1,60}\s{1,3}(?:/ )?p: ?",
        )
        + rf"(?:{OPEN})?",
        SHAPED,
        parts=["@", "admin", "root", "postgres", "ubuntu", "guest", "demo", "test", "user", "account", " as "],
        words=["sa", "pi", "log", "login", "sign", "signin", "creds", "credentials", "use", "try", "u"],
    ),
    _form(
        "password of letters in a sentence",
        r"\b(?:pass(?:word|phrase|code)|pw)"
        r"(?: (?:for|to|of|on|at|I|we)(?: [\w@.'’/-]{1,40}){1,6}?)?(?: (?:is|was)(?: now| just| still)?:?|:) "
        r"|\b(?:(?:changed?|set|reset) (?:\S{1,20} ){0,3}password to|(?:with|and) password) ",
        _any(
            rf"{_NO_REMARK}[a-z]{{7,40}}(?=[.,;!)](?:\s|$)|\r?\n|$| (?:and|but|so|if|btw|please|[-–—])(?:\s|$))",
            r"(?<=phrase is )(?:(?!(?:the|and|not|too|for|that|with|very|only|\w{2,12}ed)\b)[a-z]{3,12}\b ?){4,8}\b",
        ),
        parts=["pass"],
        words=["pw"],
    ),
    _form(
        "password of letters beside its name",
        _any(
            rf"(?:{PASSWORD}|(?<![a-z])(?:pass|pwd?)){_SUFFIX}(?:{IS}| ){OPEN}",
            rf"{PASSWORD}(?:{_CLOSE}(?:\]?{QUOTE}?\)\.(?:fill|type|send_?keys))?\(b?| {{0,3}}{QUOTE} value=){OPEN}",
            rf"[._]{PASSWORD}{QUOTE}, ?{OPEN}",
            r"(?:[?&]pass=| -(?:pw|-passphrase) |[a-z]_pass(?:word)? |(?:^|\n)[ \t]{0,20}pass(?:word)?(?: ?[:=])? )",
            r"password(?: is| for [^\n:]{1,60}):\s{1,20}",
        ),
        rf"{_NO_REMARK}(?!\w{{0,20}}pass)[a-z]{{7,40}}(?=[\"'`&]|\\{{1,7}}[\"']|[ \t]{{0,9}}(?:[#;\r\n]|$)| -)",
        parts=["pass", "pw"],
    ),
    _form(
        "made-up word given to a connection",
        _any(
            r"(?:client|connection|sequelize|database|session|handler|ldap|imap|smtp|wifi\.begin|hash(?:pw|sync)?)"
            rf"\(\s{{0,20}}(?:{_ARGUMENT},\s{{0,20}}){{1,3}}b?{OPEN}",
            rf"(?:bcrypt\.\w{{1,12}}|hash_?password|password_hash)\(b?{OPEN}",
            r"(?:^|\n)(?:quote )?user [\w.@-]{1,60} ",
        ),
        _any(SHAPED, rf"(?=[a-z0-9]{{24}}){LONG}{VALUE}"),
        parts=["client(", "connection(", "sequelize(", "database(", "session(", "handler(", "hash", "bcrypt"],
        words=["ldap", "imap", "smtp", "wifi", "user"],
    ),
    _form(
        "made-up word before a host",
        r"(?:^|\s)[\w.-]{1,40}:(?!//)(?!(?:latest|sha256)@)",
        r"(?=[\w!#%^&*$+?-]{0,40}[0-9])[A-Za-z][\w!#%^&*$+?-]{6,40}(?=@[\w.-]{1,60}:)(?!@sha256)",
        parts=["@"],
    ),
    _form(
        "code of digits",
        r"\b(?:pin|passcode|cvv|otp|(?:door|gate|alarm|lock|safe|access|security|2fa|backup|recovery) codes?)"
        rf"(?: (?:for|to|of|on)(?: [\w'’-]{{1,20}}){{1,5}}?)?(?: is| are|:)\s{{1,3}}(?:{OPEN})?",
        r"[0-9]{4,10}(?:[ ,-]{1,2}[0-9]{4,10}){0,20}\b",
        words=["pin", "passcode", "cvv", "otp", "code", "codes"],
    ),
    _form(
        "made-up word after a word for a secret",
        rf"(?:{_SECRET_WORD}|\bpass(?=[ :=])|\b(?:protected|encrypted)(?= with)"
        rf"|\b(?:log(?:ged|ging)?|sign(?:ed|ing)?) in){_NEAR}{{0,100}}?"
        r"[\s\"'`=(>“‘*]",
        SHAPED,
        parts=["pass", "pw", "cred", "log", "secret", "sign"],
        words=["wifi", "fi", "unlock", "protected", "encrypted"],
    ),
    _form(
        "made-up word before a word for a secret",
        r"(?:^|[\s\"'`(“‘])",
        rf"(?=[^\n]{{8,80}}?\b(?:password|passphrase|pw|credentials)\b(?![^\n]{{0,40}}\[REDACTED)){SHAPED}",
        words=["password", "passphrase", "pw", "credentials"],
    ),
    _form(
        "hexadecimal value near a key's name",
        rf"(?:\b(?:api|access|licen[sc]e)[ _-]?key|\bsecret|\btoken)\b(?:(?!commit|sha|hash|\bid\b){_NEAR}){{0,80}}?"
        r"[\s\"'`(]",
        rf"(?![0-9a-f]{{40}}\b)(?=[a-z0-9]{{24}}){LONG}[a-z0-9]{{24,128}}{_ENDS_WORD}",
        parts=["key", "secret", "token"],
    ),
]


def as_json() -> str:
    return json.dumps(FORMS, indent=2) + "\n"


if __name__ == "__main__":
    SECRETS.write_text(as_json(), "utf-8")
