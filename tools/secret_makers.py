"""The tokens of particular vendors, and the programs that take a secret. `secret_forms` makes patterns of them."""

_DRAWN = r"(?=[\w-]{0,60}[0-9]|[\w-]{0,60}[a-z][A-Z])"  # so that a long name with such a start stays

PREFIXES = [
    r"sk-(?:ant|proj|or|svcacct)-[\w-]{12,}|[sr]k_(?:live|test|prod)_\w{10,}|xox[a-z][.-][\w.-]{10,}",
    r"(?:gh[pousr]|github_pat|whsec|sb_secret|do[opr]_v1|lin_api|pscale_(?:tkn|pw|oauth)|shp(?:at|ca|pa|ss)|dckr_[po]at"
    r"|sntry[su]|glsa|glc|hf|npm|gsk|r8|sbp|ntn|ops|pnu|rubygems|sgp|sq[apu]|lsv2|pcsk|nfp|bkua|figd|phx|rnd|napi|tfp"
    r"|shippo_(?:live|test)|duffel_(?:live|test)|CCIPAT|CLOJARS|AVNS|fm[12][ar]?|fo1|vc[kp]|wandb_v1|sk|ico|rdme)"
    rf"_{_DRAWN}[\w+/=-]{{16,}}",
    r"(?:sk|gl(?:pat|ptt|rt|dt|cbt|ft|imt|oas|soat|agent|ffct)|xapp|GOCSPX|pypi|xai|pplx|tvly|tskey|nvapi|PMAK|NR[AI][KI]"
    r"|xkeysib|xsmtpsib|pul|CFPAT|sq0(?:atp|csp)|FLWSECK(?:_TEST)?|AGE-SECRET-KEY|A3|pat-(?:na|eu)1|csk)"
    rf"-(?=[\w-]{{0,60}}[A-Za-z0-9]{{12}}){_DRAWN}[\w-]{{20,}}(?:\.[\w-]{{2,}})*",
    r"(?:ya29|hv[sbr]|SG|dp\.(?:pt|st|sa|ct)|dt0c01|sl|[ps]k(?=\.eyJ))\.(?=[\w.-]{0,60}[0-9])[\w-]{2,}[\w.-]{20}[\w-]*",
    r"(?:AIza|ATATT|ATBB|AKCp|cmVmdGtu|ABSK|EAA[A-Za-z]|GR1348941|1//0|AAAAAAAAAAAAAAAAAAAAA(?=[\w%]{0,60}[a-z]))"
    r"[\w%=-]{28,}",
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}|LTAI\w{12,20}|(?:SK|dapi|key-)[0-9a-f]{32}|[0-9a-f]{32}-us[0-9]{1,2}",
    r"secret_[A-Za-z0-9]{40,}|re_[A-Za-z0-9]{8}_[A-Za-z0-9]{20,}|pat[A-Za-z0-9]{14}\.[0-9a-f]{64}|sha256~[\w-]{40,}",
    r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{20,}|[\w~.]{3}[0-9]Q~[\w~.-]{30,}",
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w.-]*|eyJrIjoi[\w=]{30,}|[MNO][\w-]{22,30}\.[\w-]{6,7}\.[\w-]{25,}",
    r"(?:LS0tLS1CRUdJTiB(?:SU0Eg|QUklW|FQyBQ|PUEVO)|b3BlbnNzaC1rZXktdjE)[\w+/=]{20,}",  # a private key in base64
]

WEBHOOKS = [
    r"hooks\.slack\.com/(?:services|workflows|triggers)/",
    r"discord(?:app)?\.com/api/webhooks/",
    r"webhook\.office\.com/webhookb2/",
    r"hooks\.zapier\.com/hooks/catch/",
]

# The words that give a program away, the program, and its option.
OPTIONS = [
    (
        "mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlsh mariadb 7z 7za rar unrar",
        r"(?:mysql[a-z]{0,6}|mariadb(?:-[a-z]{1,6})?)(?! (?:mkdir|cp|psql) )|7za?|(?:un)?rar",
        r"-p(?![0-9]{2,5}:[0-9])",
    ),
    (
        "login mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher rabbitmqadmin useradd",
        r"(?:docker|podman|buildah|nerdctl|skopeo|oras|crane|registry|az|oc|cf) login"
        r"|mongo(?:sh|dump|restore|export|import)?|cqlsh|cypher-shell|rabbitmqadmin|useradd",
        r"-p(?![ =]?[0-9]{2,5}:[0-9])[ =]?",
    ),
    ("sshpass", "sshpass", r"(?<=sshpass )-p ?"),
    ("twine", "twine", "-p ?"),
    ("redis valkey", "(?:redis|valkey)-(?:cli|benchmark)", "(?:-a|AUTH(?: default)?|auth) "),
    (
        "sqlcmd bcp isql osql zip unzip mosquitto ipmitool",
        "sqlcmd|bcp|[io]sql|(?:un)?zip|mosquitto_[ps]ub|ipmitool",
        "-P ?",
    ),
    (
        "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd security",
        "ldap[a-z]{3,6}|security add-[a-z]{7,8}-password",
        "-w ?",
    ),
    ("keychain", "security [a-z]{6}-keychain", "-p "),
    ("openssl", "openssl", "(?:[\"']?pass:|-[kK] )"),
    ("keygen", "ssh-keygen", "-[NP] "),
    ("snmpwalk snmpget snmpset", "snmp[a-z]{3,4}", "-[cAX] "),
    ("sqlplus expdp impdp", "sqlplus|expdp|impdp", r"\w{1,40}/"),
    ("xfreerdp cmdkey", "xfreerdp|cmdkey", "/p(?:ass)?:"),
    ("nuget", "nuget push", "-k "),
    (
        "curl http https xh lftp wget etcdctl",
        "curl|https?|xh|lftp|wget|etcdctl",
        r"(?:-[a-zA-Z]{0,4}[uUa]|--(?:proxy-)?user|--auth)[ =]?\\?[\"']?"
        r"(?:[^\s:,\"']{0,100}[:,](?!//)(?=[^\s\"'])|(?=[\w-]{16,200}:(?:[\s\"']|$)))",
    ),
    ("smbclient rpcclient", "smbclient|rpcclient", r"(?:-U|--user)[ =]?[\"']?[^\s%]{1,100}%"),
    ("secret", r"gh secret set", "(?:--body|-b)[ =]"),
    ("secret", r"create secret", r"--from-literal[ =][\"']?(?!user)[\w.-]{1,60}="),
    (
        "secretsmanager keyvault ssm",
        r"secretsmanager|keyvault secret|ssm put-parameter(?=[^\n]{0,300}SecureString)",
        "--(?:secret-string|value)[ =]",
    ),
]

# The words that give a command away, and all that comes before its secret.
POSITIONS = [
    (
        "set",
        r"(?:configure|config|secrets?|env|variables?)[ :]set (?:--\w{1,12} )?[\"']?[\w.:/@-]{0,80}"
        r"(?:secret|token|password|(?:api|access)[_-]?key|_auth)[\"']?(?= \S{6})|config set --secret \S{1,60}",
    ),
    (
        "htpasswd",
        r"htpasswd(?: -\w{1,5}){0,2} -(?:(?=\w{0,4}n)\w{0,4}b\w{0,4}|\w{0,4}b\w{0,4}(?: -\w)? \S{1,100}) \S{1,60}",
    ),
    ("rabbitmqctl", r"rabbitmqctl (?:add_user|change_password|authenticate_user) \S{1,60}"),
    ("mosquitto", r"mosquitto_passwd(?: -c)? -b(?: -c)? \S{1,100} \S{1,60}"),
    ("mysqladmin", r"mysqladmin [^\n;|&]{0,100}?password"),
    ("wpa", r"wpa_passphrase (?:\"[^\"\n]{1,60}\"|\S{1,60})"),
    ("vault", r"vault (?:login|operator unseal)(?= [^\s=]{0,60}[0-9])"),
    ("mc", r"mc (?:alias set|config host add) \S{1,60} \S{1,200} \S{1,100}"),
    ("net", r"(?:net user |net use [^\n]{1,100}? /user:)\S{1,60}(?! /)"),
    ("securestring", r"ConvertTo-SecureString(?: -AsPlainText| -Force| -String){0,3}"),
    ("netrc machine", r"login \S{1,60}\s{1,10}password(?= \S{4,100}(?:[\n\"']|\\n|$))"),
    ("requirepass masterauth", r"(?:requirepass|masterauth)(?= \S{6})"),
    ("openssl", r"openssl passwd(?: -\w{1,4}){0,2}"),
]
