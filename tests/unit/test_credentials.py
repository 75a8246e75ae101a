import json

import pytest

from dsh_steward.worker.dsh.credentials import find, masked


def noise(length, alphabet="a1B2c3D4e5F6g7H8"):
    return (alphabet * length)[:length]


# Put together here, so that no scanner takes this file for a leak.
SECRETS = [
    "sk-" + noise(32, "0123456789abcdef"),
    "sk-" + noise(48),
    "sk-" + "ant-api03-" + noise(90),
    "sk-" + "svcacct-" + noise(60),
    "ghp_" + noise(36),
    "github_pat_" + noise(22) + "_" + noise(59),
    "glpat-" + noise(20),
    "AIza" + noise(35),
    "hf_" + noise(34),
    "npm_" + noise(36),
    "AKIA" + noise(16).upper(),
    "LTAI" + noise(20),
    "xoxb-" + "1234567890-" + noise(24),
    "sk_live_" + noise(24),
    f"eyJ{noise(20)}.eyJ{noise(40)}.{noise(43)}",
    "-----BEGIN RSA PRIVATE" + f" KEY-----\n{noise(64)}\n{noise(64)}\n-----END RSA PRIVATE KEY-----",
]
SURROUNDINGS = [
    "{}",
    "我的密钥是{}谢谢",
    "ключ{}é",
    "a\n{}\nb",
    "KEY_{}",
    "?key%3D{}&x",
    "\x1b[32m{}\x1b[0m",
    "「{}」",
]


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:8])
def test_a_key_is_found_and_masked_whatever_stands_beside_it(secret):
    for text in (surrounding.format(secret) for surrounding in SURROUNDINGS):
        for stored in (json.dumps(text), json.dumps(json.dumps(text)), json.dumps(text, ensure_ascii=False)):
            assert list(find(stored.encode())), stored
        before, _, after = text.partition(secret)
        assert masked(text).startswith(f"{before}[masked ") and masked(text).endswith(f"]{after}")
        assert secret[-12:] not in masked(text)


@pytest.mark.parametrize(
    "text",
    [
        "postgres://admin:{}@db/shop",
        "Authorization: Bearer {}",
        "export DB_SECRET='{}'",
        '"apiKey": "{}"',
        "DB_PASSWORD={}",
        '"password": "{}"',
        "Server=db;Password={};",
        "<td>password={}</td>",
        'DB_PASSWORD="{} and more"',
    ],
)
def test_only_the_value_is_masked_where_its_place_gives_it_away(text):
    before, after = text.split("{}")
    found = masked(before + noise(30) + after)
    assert found.startswith(f"{before}[masked ") and found.endswith(f"]{after}")


@pytest.mark.parametrize(
    ("text", "password"),
    [
        ("DB_PASSWORD={}\nDB_HOST=db", "hunter2"),
        ("export MYSQL_PWD={} && mysql", "tiger"),
        ("POSTGRES_PASSWORD: {}\n", "postgres"),
        ("SMTP_PASS='{}'", "p@$$w0rd!"),
        ('connect(user="a", password="{}")', "correcthorse"),
        ('"adminPassword": "{}",', "compassrose"),
        ("  password: {}\n  port: 1", "S3cret!"),
        ("Server=db;Password={};", "abcdef"),
        ("mysql --password {} shop", "abc123"),
        ("my password is {} thanks", "hunter2"),
        ("数据库密码是：{}，别告诉别人", "Admin@123"),
    ],
)
def test_a_short_password_is_found_by_its_name(text, password):
    said = text.format(password)
    assert masked(said) == text.format("[masked password]")
    for stored in (
        json.dumps(said, ensure_ascii=False),
        json.dumps(json.dumps(said, ensure_ascii=False), ensure_ascii=False),
    ):
        assert [stored.encode()[start:end] for start, end, _ in find(stored.encode())] == [password.encode()]


@pytest.mark.parametrize(
    "text",
    [
        "def login(password: str, old_password=None): connect(password=password, passwd=args.pw)",
        'password = getpass(); password = base64.b64decode(x); "password": "Password"; PWD=/home/me',
        "DB_PASSWORD=${DB_PASSWORD} A_PASSWORD=$SECRET B_PASSWORD=<fill-in> C_PASSWORD=your-password-here",
        'DB_PASSWORD: process.env.DB_PASSWORD, password: "********", the password is wrong, 密码是什么',
        "task-" + noise(40),
        "sk-learn-is-a-library-with-a-rather-long-name-here",
        "sha256:" + noise(64, "0123456789abcdef"),
        "hf_hub_download(repo), npm_config_registry, session-3f2a9c1b-0000-4000-8000-123456789abc",
        "API_KEY=process.env.DEEPSEEK_API_KEY; GITHUB_TOKEN: your-personal-access-token-goes-here",
        "https://example.com:8080/a@b, postgres://user:${PASSWORD}@db",
    ],
)
def test_what_only_resembles_a_key_is_left_alone(text):
    assert masked(text) == text
