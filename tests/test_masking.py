"""What counts as a secret, and that masking leaves the rest of a file as it was. Every secret is made up."""

import csv
import io
import json
import random
import string

import polars as pl
import pytest

from logscan.core.masking import masked, masked_blocks, masked_frame, masked_record

ALNUM = string.ascii_letters + string.digits


def made_up(rng, length=32, alphabet=ALNUM):
    return "".join(rng.choices(alphabet, k=length - 2)) + "Q7"


def shaped(rng):
    """One secret of each well-known shape."""
    return [
        *(
            prefix + made_up(rng, 36)
            for prefix in ("ghp_", "ghs_", "hf_", "glpat-", "sk-proj-", "npm_", "AIza")
        ),
        "github_pat_" + made_up(rng, 22) + "_" + made_up(rng, 59),
        "xoxb-" + "1234567890-" + made_up(rng, 24),
        "AKIA" + made_up(rng, 16, string.ascii_uppercase),
        ".".join(["eyJ" + made_up(rng), "eyJ" + made_up(rng), made_up(rng)]),
        "https://hooks.slack.com/" + "services/T01/B02/" + made_up(rng, 24),
    ]


# Each marks a secret of no known shape, at the @@.
PLACES = [
    "python bench.py --hf-token @@ --size 3",
    "python bench.py --api_key=@@ --size 3",
    "+ export HF_TOKEN=@@",
    "+ DB_PASSWORD='@@' ./bench",
    'declare -x AWS_SECRET_ACCESS_KEY="@@"',
    "  GITHUB_TOKEN_2: @@",
    "docker run -e SERVICE_KEY=@@ image",
    "Namespace(model='llama', hf_token='@@', max_tokens=512)",
    "{'password': '@@', 'user': 'ci'}",
    '{"accessToken":"@@","n":1}',
    '["bench", "--token", "@@", "--n", "1"]',
    "  client_secret: @@",
    "curl -H 'Authorization: Bearer @@' http://localhost/",
    '{"Authorization": "Basic @@"}',
    "> x-api-key: @@",
    "curl -sS -u ci:@@ http://localhost/",
    "docker login registry.invalid -u ci -p @@",
    "git clone https://ci:@@@git.invalid/a/b.git",
    "git clone https://@@@git.invalid/a/b.git",
    "GET https://host.invalid/a?page=1&access_token=@@&n=2",
    "Server=db;Password=@@;Pooling=true",
    "\x1b[36mtoken\x1b[0m=\x1b[35m@@\x1b[0m next",
    "\x1b[1m--password\x1b[0m \x1b[33m@@\x1b[0m",
    "first line\nAPI_TOKEN=@@\nlast line",
    "::add-mask::@@",
    "curl -H 'Authorization: Api-Key @@' http://localhost/",
    "pip install -i https://ci@corp.invalid:@@@index.invalid/simple",
    "GET https://host.invalid/a?key=@@&n=2",
    "POST https://chat.invalid/hooks/@@ 200",
    "  wandb_api_key ................... @@",
    'os.environ["HF_TOKEN"] = "@@"',
    "<server><password>@@</password></server>",
    "ENV API_TOKEN @@",
    "API_KEYS=@@ ./bench",
    "GITHUB_TOKEN2=@@",
    "+ wandb login --relogin @@",
    "sshpass -p @@ ssh host.invalid",
]
NOT_SECRETS = [
    "commit 4f2a9c1e8b7d6a5f4e3d2c1b0a9f8e7d6c5b4a39",
    "vllm bench serve --max-tokens 512 --max-token 64 --tokenizer meta-llama/Meta-Llama-3-8B-Instruct",
    "TOKENIZERS_PARALLELISM=false MAX_NEW_TOKENS=128 PWD=/home/ci",
    "Total input tokens: 1024",
    "Time to first token: 12.5ms, per token: 1234ns/iter",
    "cuda eval hf_Bert hf_T5_generate hf_DistilBertForQuestionAnsweringLarge",
    "eos_token='<|endoftext|>', pad_token=\"[PAD]\", quantization=per_token",
    "BenchmarkHash/password=short-8 1000 12 ns/op",
    "test_login[password=long] 1.5 2.5",
    "test bench::password::hash ... bench: 1,234 ns/iter (+/- 5)",
    '{"hash_password": 12.5, "verify_token": {"mean": 3}, "token": "", "test_password": "passed"}',
    "hash_password: mean 12 ms",
    "GITHUB_TOKEN: *** token: ${{ secrets.TOKEN }} --token $HF_TOKEN hf_token=None",
    "usage: bench [--hf-token HF_TOKEN]; load(token=args.token, password=password)",
    "--use-auth-token bench.py --password-stdin --token --verbose",
    "id-token: write",
    "Login.checkPassword:gc.alloc.rate.norm avgt 5 24.0 B/op",
    "test_hash_password ........ 12.5 ms; test_api_key ... ok; test_password ... ignored",
    "https://git.invalid/a/b/blob/main/hooks/useSomethingVeryLongIndeed2.ts",
    "MAX_TOKENS=4096 BM_Parse<Token>/8 <b>token</b>",
    "CACHE_KEY=4f2a9c1e8b7d6a5f4e3d2c1b MODEL_KEY=llama-3-8b post_grad_pass=FuseAttention",
    "docker://ubuntu:22.04@sha256:4f2a9c1e8b7d ssh://git@host.invalid:22/a http://host.invalid:80/a@b",
    "task-4f2a9c1e8b7d6a5f4e3d2c1b sk-learn-gradient-boosting-classifier",
    "docker run --user 1000:1000 image python -u bench.py",
]


def whole(data, size=1 << 30):
    """The masked file, and the lines that were masked."""
    clean, lines = b"", []
    for block, found in masked_blocks(data[start : start + size] for start in range(0, len(data), size)):
        lines += [clean.count(b"\n") + one.line for one in found if one.line]
        clean += block
    return clean, lines


def private_key(rng):
    body = [made_up(rng, 64, ALNUM + "+/") for _ in range(5)] + [made_up(rng, 10) + "=="]
    return ["-----BEGIN RSA " + "PRIVATE KEY-----", *body, "-----END RSA " + "PRIVATE KEY-----"]


@pytest.mark.parametrize("place", PLACES)
def test_a_secret_gives_the_same_text_however_it_is_known_or_wrapped(place, monkeypatch):
    rng, clean = random.Random(place), place.replace("@@", "***", 1)
    monkeypatch.setenv("SERVICE_TOKEN", own := made_up(rng))
    for secret in (made_up(rng), own, shaped(rng)[0]):
        text = place.replace("@@", secret, 1)
        assert masked(text) == masked(clean) == clean
        assert json.loads(masked(json.dumps({"a": text, "b": "c"}))) == {"a": clean, "b": "c"}
        assert json.loads(json.loads(masked(json.dumps(json.dumps([text]))))) == [clean]
        csv.writer(row := io.StringIO()).writerow(["a", text, 1.5])
        assert list(csv.reader(io.StringIO(masked(row.getvalue())))) == [["a", clean, "1.5"]]
        for encoding in ("utf-16", "utf-16-be"):
            assert whole(f"é {text}\n".encode(encoding))[0].decode(encoding) == f"é {clean}\n"


@pytest.mark.parametrize("text", NOT_SECRETS)
def test_what_only_resembles_a_secret_stays(text):
    assert masked(text) == text
    assert masked(json.dumps([text])) == json.dumps([text])


def test_well_known_shapes_need_no_name():
    for seed in range(20):
        for secret in shaped(random.Random(seed)):
            for around in ("{}", "saw {} here", "\x1b[1m{}\x1b[0m", '"a\\n{}\\n"', "a,{},1"):
                assert masked(around.format(secret)) == around.format("***")


def test_a_block_crowded_with_model_names_is_masked_like_any_other():
    rng, crowd = random.Random(9), "hf_Bert,pass@1,0.5\n" * 6000
    text = "\n".join([*shaped(rng), *(place.replace("@@", made_up(rng), 1) for place in PLACES)])
    assert masked(crowd + text) == crowd + masked(text)


def test_a_signed_address_loses_its_whole_query():
    signature = made_up(random.Random(1))
    for query in (f"X-Amz-Date=20240101&X-Amz-Signature={signature}", f"sp=r\\u0026sig={signature}%3D&v=1"):
        assert masked(f'"https://host.invalid/a?{query}" 200') == '"https://host.invalid/a?***" 200'


def test_a_password_may_be_short_or_hold_any_character():
    assert masked("POSTGRES_PASSWORD=postgres ./bench postgres") == "POSTGRES_PASSWORD=*** ./bench postgres"
    assert masked("--password 123456 --password 'a b;\"c' -n 1") == "--password *** --password '***' -n 1"
    assert masked(json.dumps({"password": 'a"b\\', "n": 1})) == '{"password": "***", "n": 1}'
    assert masked("f(password=p&ss(w0)rd!)") == "f(password=***)"


def test_the_environments_secrets_are_masked_wherever_they_appear(monkeypatch, tmp_path):
    secret, in_url = made_up(random.Random(2), 12) + '/"é', made_up(random.Random(3), 12)
    harmless = {"POSTGRES_PASSWORD": "postgres", "A_TOKEN": "123456789012", "B_SECRET": "resnet50"}
    harmless |= {"MODEL_KEY": "meta-llama/Llama-3.1-8B", "APP_CREDENTIALS": str(tmp_path)}
    for name, value in {"MY_SECRET": secret, "DB_URL": f"pg://u:{in_url}@db/x", **harmless}.items():
        monkeypatch.setenv(name, value)
    assert masked(f"x{secret}y {json.dumps(secret)} {in_url}") == 'x***y "***" ***'
    assert masked(" ".join(harmless.values())) == " ".join(harmless.values())


@pytest.mark.parametrize("prefix", ["", "2024-01-01T00:00:00.1234567Z ", "\x1b[36;1m"])
def test_a_private_key_is_masked_line_by_line(prefix):
    key = private_key(random.Random(4))
    clean = [key[0], *["***"] * 6, key[-1]]
    assert masked("".join(f"{prefix}{line}\n" for line in key)).splitlines() == [prefix + s for s in clean]
    assert json.loads(masked(json.dumps("\n".join(key)))) == "\n".join(clean)
    assert masked("\n".join([*key[:3], "took 1000 ms"])).splitlines() == [*clean[:3], "took 1000 ms"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_no_secret_slips_between_two_chunks(encoding):
    rng = random.Random(5)
    lines = [*private_key(rng), shaped(rng)[0], '"--token",', f' "{made_up(rng)}"']
    filler = ("x" * 99 + "\n") * 700
    data = (filler + "\n".join(lines) + "\n" + filler).encode(encoding)
    clean, found = whole(data)
    assert found == [*range(702, 708), 709, 711]
    start = len(filler.encode(encoding))
    for size in [1000, *range(start, len(data) - start, 7)]:
        assert whole(data, size) == (clean, found)


def test_any_json_stays_valid_and_masking_twice_changes_nothing():
    rng = random.Random(6)
    words = ["token", "--password", "API_KEY", "Authorization", "Bearer ", "http://a", "?sig=", "curl -u a"]
    words += [*"=:  \"'\\,@\n{}[]é\x1b", "x", made_up(rng), made_up(rng, 9), shaped(rng)[0]]

    def text():
        return "".join(rng.choices(words, k=rng.randint(0, 7)))

    for _ in range(5000):
        record = [{text(): text()}, text(), text(), 1.5]
        clean = masked(json.dumps(record, separators=rng.choice([(",", ":"), (", ", ": ")])))
        assert len(json.loads(clean)) == 4 and masked(clean) == clean


def test_a_column_named_like_a_secret_is_masked():
    secret = made_up(random.Random(7))
    table = 'model,note,API key,value\r\na,"x, y",{0},1\r\nb,,"{0}",2\r\n'
    assert whole(table.format(secret).encode())[0].decode() == table.format("***")


@pytest.mark.parametrize(
    "table",
    [
        "Nightly results, March\n\nmodel,api_key,value\na,{0},1\nmodel,api_key,value\nb,{0},2\n",
        "# Results\n\n| model | api_key | value |\n|---|---|---|\n| a | {0} | 1 |\n",
        "\ufeffapi_key,value\n{0},1\n",
    ],
)
def test_such_a_column_is_masked_under_a_title_and_its_header_stays(table):
    assert whole(table.format(made_up(random.Random(7))).encode())[0].decode() == table.format("***")


def test_frames_and_records_are_masked_at_any_depth():
    def record(secret):
        return {
            "command": f"bench --token {secret}",
            "params": json.dumps({"api_key": secret}),
            "hf_token": secret,
            "env": {"DB_PASSWORD": secret},
            "words": ["--token", secret, "--n", "1"],
            "value": 1.5,
        }

    dirty, clean = record(made_up(random.Random(8))), record("***")
    assert masked_record(dirty) == clean
    frame = masked_frame(pl.DataFrame([dirty, dict.fromkeys(dirty)]))
    assert frame.to_dicts() == [clean, dict.fromkeys(dirty)]
    assert masked_frame(frame) is frame
    pl.DataFrame([dirty]).write_parquet(file := io.BytesIO())
    assert pl.read_parquet(whole(file.getvalue())[0]).to_dicts() == [clean]
