import json
import re
import subprocess
from pathlib import Path

import pytest

from reflection_guard.text.redact import SECRETS, redact
from tests.hosts.real import NODE
from tests.support import ROOT
from tools import secret_forms

# In parts, so that no scanner takes this file for a leak.
PASSWORD, TOKEN, HEX = "Wq7!" + "zebra#Kx", "q8Zr2LmX" + "v41TpYc9" + "Hd3sKb7N", "9f3b7c1e" + "5a2d4086" * 3
WITH_A_PASSWORD = r"""
mysql -h db -u root -p{S} shop
sshpass -p '{S}' ssh -p 2222 me@box
curl -su admin:{S} https://example.com
wget --http-password={S} example.com
keytool -list -storepass {S}
smbclient //nas/share -U 'me%{S}'
sqlplus scott/{S}@orcl
htpasswd -bc .htpasswd me {S}
echo '{S}' | sudo -S apt update
echo "me:{S}" | chpasswd
docker login -u me --password-stdin <<< "{S}"
ssh-keygen -t ed25519 -N '{S}'
security add-generic-password -a me -s db -w {S}
rabbitmqctl add_user me {S}
sometool -u me -p {S}
kubectl create secret generic db --from-literal=main={S}
ConvertTo-SecureString "{S}" -AsPlainText -Force
subprocess.run(["tool", "--password", "{S}"])
PGPASSWORD={S} psql
DB_PASS = {S}
${DB_PASSWORD:-{S}}
spring.datasource.password={S}
Server=db;User Id=sa;Pwd={S};
password: str = "{S}"
var dbPassword string = "{S}"
define('DB_PASSWORD', '{S}');
os.getenv("DB_PASSWORD", "{S}")
const pw = process.env.DB_PASSWORD || '{S}'
dataSource.setPassword("{S}");
requests.get(url, auth=("me", "{S}"))
smtp.login("me@example.com", "{S}")
DriverManager.getConnection(url, "root", "{S}")
page.fill('#password', '{S}')
curl -d "{\"password\":\"{S}\"}"
<password>{S}</password>
<add key="DbPassword" value="{S}"/>
- name: DB_PASSWORD⏎  value: {S}
password: |⏎  {S}
machine example.com login me password {S}
db:5432:shop:me:{S}
me:{S}@tcp(db:3306)/shop
amqp://me:{S}@mq:5672/
ALTER ROLE me PASSWORD '{S}';
requirepass {S}
| Password | {S} |
the password for the staging box is {S}
I changed the wifi password to "{S}" yesterday
pw: {S}
use {S} as the password
log in with admin / {S}
try the dashboard with me@example.com / {S}
log in to staging with jsmith42 / {S}
new Sequelize('shop', 'me', '{S}')
scp me:{S}@box:/tmp/a .
the zip is protected with {S}
connect as deploy with {S}
u: me p: {S}
| Host | Password | Note |⏎|---|---|---|⏎| a | first0ne!x | old |⏎| b | {S} | new |
name,password,role⏎me,{S},editor
USER    PASSWORD⏎me      {S}
INSERT INTO users (name, password) VALUES ('me', '{S}');
open_session("admin", "{S}")
The password expired again. The new one: {S}
I tried {S} but it says that the password is wrong
username me privilege 15 secret 0 {S}
"""
WITH_A_TOKEN = r"""
curl -H 'X-Api-Key: {S}' example.com
curl -H "PRIVATE-TOKEN: {S}" example.com
Authorization: SSWS {S}
Set-Cookie: sid={S}; HttpOnly
//registry.example.com/:_authToken={S}
{"auths": {"example.com": {"auth": "{S}"}}}
client-key-data: {S}
AccountName=a;AccountKey={S};
https://example.com/a?access_token={S}&page=2
STRIPE_KEY={S}
ENV API_TOKEN {S}
TOKEN_FOR_CI={S}
ngrok config add-authtoken {S}
gh secret set DEPLOY --body {S}
vault login {S}
jwt.sign({id: 1}, "{S}")
curl -u {S}: example.com
here's the api key for staging: {S}
my token is⏎{S}
"""
PREFIXED = ["dp.pt.", "glrt-", "pscale_tkn_", "sntrys_", "dckr_pat_", "PMAK-", "nvapi-", "shpat_", "hvs."]
FORMS = [(form, PASSWORD) for form in WITH_A_PASSWORD.strip().split("\n")]
FORMS += [(form, TOKEN) for form in WITH_A_TOKEN.strip().split("\n") + [prefix + "{S}" for prefix in PREFIXED]]
FORMS += [(form, HEX) for form in ("DD_API_KEY={S}", "the signing secret is {S}", "key: {S}", "dapi{S}")]
FORMS += [(form, "blue" + "marlin") for form in ("password: {S}", "DB_PASSWORD={S} make", 'my password is "{S}"')]
WITH_LETTERS = [
    "{ user: 'me', pass: '{S}' }",
    "page.getByLabel('Password').fill('{S}')",
    "password: {S}  # change it",
    'imap.login(user, "{S}")',
    'mysqli_connect("db", "me", "{S}", "shop")',
    "The password for the guest network is {S}.",
    "I set the admin password to {S} and it works",
    "| User | Password |⏎|---|---|⏎| me | {S} |",
]
FORMS += [(form, "blue" + "marlin") for form in WITH_LETTERS]
FORMS += [("the door code is {S}", "48" + "21"), ("I made a token this morning, so try {S} instead", HEX)]
LEAKS = [(form.replace("{S}", secret).replace("⏎", "\n"), secret) for form, secret in FORMS]
ORDINARY = [
    f"git checkout {HEX}12345678",
    f"docker pull nginx@sha256:{HEX}{HEX}",
    f'"integrity": "sha512-{TOKEN}{TOKEN}=="',
    f"https://docs.example.com/d/{TOKEN}/edit",
    f"cache_key: {HEX}",
    "session_id=3f2b8c1e-5a2d-4086-9f3b-7c1e5a2d4086",
    "docker run -u 1000:1000 -p 8080:80 nginx",
    'curl -H "Authorization: Bearer $TOKEN" -u "$NAME:$PASS" example.com',
    "token: ${{ secrets.GITHUB_TOKEN }}",
    'password = os.environ["DB_PASSWORD"]',
    "connect(user=user, password=password)",
    "password: string;",
    "const token = await getToken(user1)",
    "Never log the password, and hash passwords with argon2id.",
    "The password must be 12 characters or more.",
    "The token is stored in src/auth/token2.ts",
    'grep -rn "password:" src | head -20',
    "--max-tokens 100000 --password-file /run/secrets/db",
    'echo "PASS: all 12 tests"',
    "npm i sk-learn-compatible-estimators",
    "http://localhost:3000/@vite/client",
    "The password for the test account is incorrect, and the password field is readonly.",
    "The login page broke after 3f2b8c1, see OAuth2Client and base64Encode.",
    "| Role | Password |\n|---|---|\n| guest | optional |",
    "cd ~/work/test/test1234",
    "Ask me@example.com and you2024@example.com about the login.",
]


def pieces(secret):
    return [secret[start : start + 4] for start in range(len(secret) - 3)]


@pytest.mark.parametrize(("leak", "secret"), LEAKS, ids=[form for form, _ in FORMS])
def test_no_piece_of_a_secret_is_left_and_a_second_pass_changes_nothing(leak, secret):
    cleaned = redact(leak)
    assert not any(piece in cleaned for piece in pieces(secret)) and redact(cleaned) == cleaned


@pytest.mark.parametrize("text", ORDINARY)
def test_hashes_ids_references_and_talk_of_passwords_stay(text):
    assert redact(text) == text


@pytest.mark.parametrize(("name", "floor"), [("development_secrets.json", 60), ("blind_secrets.json", 60)])
def test_forms_written_without_sight_of_the_patterns_hold_the_measured_floor(name, floor):
    """Never tune a pattern to the blind set: the figure in docs/reference/measurements.md would then mean nothing."""
    forms, gone = json.loads(Path(__file__).with_name(name).read_text("utf-8")), 0
    for form in forms:
        cleaned = redact(form["text"].replace("{S}", secret := "".join(form["secret"])))
        gone += not any(piece in cleaned and piece not in form["text"] + "[REDACTED]" for piece in pieces(secret))
    assert len(forms) == 60 and gone >= floor


def test_the_shims_file_is_made_from_the_forms():
    assert SECRETS.read_text("utf-8") == secret_forms.as_json(), "run python -m tools.secret_forms"


def test_the_hints_skip_no_pattern_that_would_match():
    for leak, _ in LEAKS:
        text = leak
        for form in secret_forms.FORMS:
            text = re.sub(form["pattern"], r"\1[REDACTED]", text, flags=re.ASCII | re.I * form["ignoreCase"])
        assert text == redact(leak)


@pytest.mark.host
def test_javascript_redacts_the_same():
    texts = [leak for leak, _ in LEAKS] + ORDINARY
    script = f"""import fs from "node:fs";
    import {{ Redactor }} from "{(ROOT / "reflection_guard/hosts/openclaw/shim/redactor.js").as_uri()}";
    const [forms, texts] = JSON.parse(fs.readFileSync(0)), redactor = new Redactor(forms);
    console.log(JSON.stringify(texts.map((text) => redactor.redact(text))));"""
    given = json.dumps([secret_forms.FORMS, texts])
    done = subprocess.run([NODE, "--input-type=module", "-e", script], input=given, capture_output=True, text=True)
    assert json.loads(done.stdout) == [redact(text) for text in texts]
