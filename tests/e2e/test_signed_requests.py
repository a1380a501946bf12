"""JWTs, which PyJWT verifies, and AWS's Signature Version 4, which botocore's signer does."""

import hashlib
import json
import re
import time
from datetime import UTC, datetime
from functools import cache
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import jwt
import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from crawling import PAGED, define, sent
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from harness import Reply
from protocols import SLOT, Runs, at_page, four_pages, loaded


@cache
def private_key(kind):
    if kind == "RSA":
        return rsa.generate_private_key(65537, 2048)
    if kind == "Ed25519":
        return ed25519.Ed25519PrivateKey.generate()
    return ec.generate_private_key(
        {"P-256": ec.SECP256R1, "P-384": ec.SECP384R1, "P-521": ec.SECP521R1}[kind]()
    )


def pem(kind, form=serialization.PrivateFormat.PKCS8, passphrase=None):
    lock = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    return private_key(kind).private_bytes(serialization.Encoding.PEM, form, lock).decode()


def bearer(request):
    return request.headers["Authorization"].removeprefix("Bearer ")


def claims_of(token, kind="RSA", algorithm="RS256", **expected):
    options = {"require": ["iat", "exp"]}
    return jwt.decode(token, private_key(kind).public_key(), [algorithm], options=options, **expected)


def traces(key, tokens):
    """A line of the key, and the signature of each JWT."""
    return [key.splitlines()[1], *(token.split(".")[2] for token in tokens)]


@pytest.mark.parametrize("lifetime", [{}, {"lifetime": "1h"}])
def test_google_service_account(lake, api, lifetime):
    def answer(request):
        if request.path == "/token":
            form = dict(parse_qsl(request.body.decode()))
            assertions.append(form["assertion"])
            claims = claims_of(form["assertion"], audience=f"{api.url}/token", issuer="loader@example.com")
            if (
                form["grant_type"] != "urn:ietf:params:oauth:grant-type:jwt-bearer"
                or jwt.get_unverified_header(form["assertion"])["kid"] != "key-1"
                or (claims["scope"], claims["sub"]) != ("sheets drive", "boss@example.com")
                or claims["exp"] - claims["iat"] > 3600
            ):
                return Reply({"error": "invalid_grant", "assertion": form["assertion"]}, 400)
            return {"access_token": f"ya29.CANARY{len(assertions)}", "expires_in": 3599}
        # The first token is revoked at the fourth page.
        is_good = bearer(request) == f"ya29.CANARY{1 + (request.query['page'] >= '4')}"
        return four_pages(request) if is_good else Reply({"error": {"token": bearer(request)}}, 401)

    api.handler, assertions = answer, []
    account = {"client_email": "loader@example.com", "private_key_id": "key-1", "private_key": pem("RSA")}
    lake.write("account.json", json.dumps(account | {"token_uri": f"{api.url}/token"}, indent=2))
    auth = {"type": "jwt", "service_account": "${file:account.json}", "scope": ["sheets", "drive"]}
    define(lake, api, paginate=PAGED, auth=auth | {"claims": {"sub": "boss@example.com"}} | lifetime)
    run = Runs(lake)
    run.killed(api, at_page(2), *SLOT)
    run(*SLOT)
    assert sent(api, "page") == [None, "1", "2", "2", "3", "4", None, "4", "5"]
    assert loaded(lake) == [1, 2, 3, 4]
    run.assert_no_secret(*traces(pem("RSA"), assertions))


def test_github_app(lake, api):
    def answer(request):
        if (request.method, request.path) == ("POST", "/app/installations/42/access_tokens"):
            signed.append(bearer(request))
            if claims_of(bearer(request), issuer="Iv1.client")["exp"] > time.time() + 600:
                return Reply({"message": "'Expiration time' claim ('exp') is too far in the future"}, 401)
            end = datetime.fromtimestamp(time.time() + 3600, UTC).strftime("%FT%TZ")
            return Reply({"token": f"ghs_CANARY{len(signed)}", "expires_at": end}, 201)
        is_good = bearer(request) == f"ghs_CANARY{1 + (request.query['page'] >= '4')}"
        return four_pages(request) if is_good else Reply({"message": "Bad credentials"}, 401)

    api.handler, signed = answer, []
    key = pem("RSA", serialization.PrivateFormat.TraditionalOpenSSL)
    lake.write("app.pem", key)
    lake.env["APP_CLIENT_ID"] = "Iv1.client"
    app = {"type": "jwt", "private_key": "${file:app.pem}", "claims": {"iss": "${APP_CLIENT_ID}"}}
    login = {"type": "login", "url": f"{api.url}/app/installations/42/access_tokens", "token": "token"}
    define(lake, api, paginate=PAGED, auth=login | {"auth": app | {"lifetime": "10m"}})
    run = Runs(lake)
    run.killed(api, at_page(2), *SLOT)
    run(*SLOT)
    assert sent(api, "page") == [None, "1", "2", "2", "3", "4", None, "4", "5"]
    assert loaded(lake) == [1, 2, 3, 4]
    run.assert_no_secret(*traces(key, signed))


@pytest.mark.parametrize(
    ("kind", "algorithm", "is_stated"),
    [
        ("RSA", "RS256", False),
        ("RSA", "RS384", True),
        ("RSA", "RS512", True),
        ("RSA", "PS256", True),
        ("P-256", "ES256", False),
        ("P-384", "ES384", False),
        ("Ed25519", "EdDSA", False),
    ],
)
def test_jwt_of_each_algorithm_is_a_bearer_token(lake, api, kind, algorithm, is_stated):
    def answer(request):
        claims = claims_of(bearer(request), kind, algorithm, audience="store")
        assert (claims["iss"], claims["roles"]) == ("me", ["read"])
        assert jwt.get_unverified_header(bearer(request)) == {"alg": algorithm, "typ": "JWT", "kid": "K1"}
        return [{"id": 1, "echo": bearer(request)}]

    api.handler = answer
    key = pem(kind, passphrase=b"CANARY-phrase")
    lake.env |= {"SIGNER": key.replace("\n", "\\n"), "PHRASE": "CANARY-phrase"}
    auth = {"type": "jwt", "private_key": "${SIGNER}", "passphrase": "${PHRASE}", "key_id": "K1"}
    auth["claims"] = {"iss": "me", "aud": "store", "roles": ["read"]}
    define(lake, api, table=False, auth=auth | ({"algorithm": algorithm} if is_stated else {}))
    run = Runs(lake)
    run()
    run.assert_no_secret(*traces(key, map(bearer, api.requests)))


@pytest.mark.parametrize(
    ("key", "settings", "said"),
    [
        (lambda: "key.pem", {}, "not in PEM form"),
        (lambda: pem("P-256", passphrase=b"right"), {}, "passphrase"),
        (lambda: pem("P-256", passphrase=b"right"), {"passphrase": "CANARY-wrong"}, "passphrase"),
        (lambda: pem("P-256"), {"algorithm": "RS256"}, "one of ES256"),
        (lambda: pem("P-521"), {}, "must be RSA"),
    ],
)
def test_key_that_cannot_sign_is_explained_and_not_shown(lake, api, key, settings, said):
    lake.env["SIGNER"] = key()
    define(lake, api, auth={"type": "jwt", "private_key": "${SIGNER}", **settings})
    run = Runs(lake)
    assert said in run(status=2)
    assert api.requests == []
    run.assert_no_secret(*lake.env["SIGNER"].splitlines()[1:2])


KEYS = Credentials("AKIDEXAMPLE", "CANARY/secret+key", "CANARY/session+token==")


def aws(service, keys=KEYS):
    """Signs what it has received again, as AWS does."""

    def answer(request):
        said = re.fullmatch(
            rf"AWS4-HMAC-SHA256 Credential={keys.access_key}/\d{{8}}/eu-west-1/{service}/aws4_request, ?"
            r"SignedHeaders=(\S+), ?Signature=(\w+)",
            request.headers["Authorization"],
        )
        names = said[1].split(";")
        path = urlsplit("http://host" + request.target).path
        if service == "s3":
            path = quote(unquote(path))
        same = AWSRequest(
            request.method,
            f"http://{request.headers['Host']}{path}",
            {name: ",".join(request.headers.get_all(name)) for name in names},
            request.body,
            parse_qsl(urlsplit(request.target).query, keep_blank_values=True),
        )
        same.context["timestamp"] = request.headers["X-Amz-Date"]
        signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(keys, service, "eu-west-1")
        canonical = signer.canonical_request(same)
        digest = hashlib.sha256(request.body).hexdigest()
        if (
            signer.signature(signer.string_to_sign(same, canonical), same) != said[2]
            or request.headers["X-Amz-Security-Token"] != keys.token
            or request.headers.get("X-Amz-Content-Sha256", None if service == "s3" else digest) != digest
            or {"host", *(n.lower() for n in request.headers if n.lower().startswith("x-amz-"))} - set(names)
        ):
            return Reply({"message": f"The canonical request should have been {canonical}"}, 403)
        return four_pages(request) if "page" in request.query else [{"id": 1}]

    return answer


def aws_auth(lake, service, keys=KEYS):
    lake.env |= {"ID": keys.access_key, "SIGNER": keys.secret_key, "SESSION": keys.token}
    own = {"access_key": "${ID}", "secret_key": "${SIGNER}", "session_token": "${SESSION}"}
    return {"type": "aws_sigv4", "service": service, "region": "eu-west-1"} | own


@pytest.mark.parametrize("from_chain", [False, True])
def test_sigv4_signs_each_page_across_a_kill(lake, api, from_chain):
    api.handler = aws("execute-api")
    auth = aws_auth(lake, "execute-api")
    if from_chain:
        auth = {key: auth[key] for key in ("type", "service", "region")}
        names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
        lake.env |= dict(zip(names, KEYS.get_frozen_credentials(), strict=False))
    define(lake, api, paginate=PAGED, auth=auth)
    run = Runs(lake)
    run.killed(api, at_page(3), *SLOT)
    run(*SLOT)
    assert loaded(lake) == [1, 2, 3, 4]
    run.assert_no_secret(*(request.headers["Authorization"][-64:] for request in api.requests))


ODD_REQUESTS = {
    "no path": {"path": ""},
    "last slash": {"path": "/a/b/"},
    "two slashes": {"path": "/a//b"},
    "escapes": {"path": "/a%20b/%C3%A9/100%25"},
    "marks": {"path": "/arn:aws:x/a=b,c@d/$e&f/(g)*!~+;'"},
    "escaped marks": {"path": "/a%3Fb/c%23d/e%2Bf"},
    "query": {"params": {"b": "x y+z/é=&", "a": ["2", "10", "1"], "a-b": "", "A": "*~", "a[0]": "%41"}},
    "query in the URL": {"path": "/a?flag&q=a+b&r=%7e:,"},
    "JSON": {"body": {"q": "é"}, "headers": {"X-Amz-Target": "Logs.Filter", "X-Note": "a   b"}},
    "text": {"method": "PUT", "body": "Action=List&Version=1"},
    "no body": {"method": "POST"},
}


@pytest.mark.parametrize(
    ("service", "name"),
    [("es", name) for name in ODD_REQUESTS]
    + [("s3", name) for name in ODD_REQUESTS if name != "two slashes"],
)
def test_sigv4_of_an_odd_request(lake, api, service, name):
    settings = ODD_REQUESTS[name]
    api.handler = aws(service)
    define(lake, api, table=False, auth=aws_auth(lake, service), **settings)
    lake.tarn("run", "items")
    (request,) = api.requests
    assert unquote(request.path) == unquote(settings.get("path", "/items").split("?")[0] or "/")


def test_sigv4_is_made_again_for_a_redirect(lake, api):
    check, moved = aws("es"), Reply(status=307, headers={"Location": "/moved?a=1"})
    api.handler = lambda request: moved if request.path == "/items" else check(request)
    define(lake, api, table=False, auth=aws_auth(lake, "es"), body={"q": 1})
    lake.tarn("run", "items")
    assert len(api.requests) == 2


def test_sigv4_refusal_that_repeats_the_session_token_is_shown_without_it(lake, api):
    api.handler = aws("es", Credentials(KEYS.access_key, "another", KEYS.token))
    define(lake, api, auth=aws_auth(lake, "es"))
    run = Runs(lake)
    assert "canonical request" in run(status=1)
    run.assert_no_secret()
