"""Servers that ask for a client certificate."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from crawling import PAGED, assert_nothing_published, define
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12
from harness import Api, Reply
from protocols import SLOT, Runs, at_page, four_pages, loaded

PEM = serialization.Encoding.PEM
PASSWORD = "CANARY-of-a-key"
LOCK = serialization.BestAvailableEncryption(PASSWORD.encode())


class Identity:
    """Certified by `issuer`, or else an authority itself."""

    def __init__(self, name, issuer=None):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        now, signer = datetime.now(UTC), issuer or self
        loopback = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
        self.certificate = (
            x509.CertificateBuilder(
                signer.name, self.name, self.key.public_key(), 1, now - timedelta(1), now + timedelta(1)
            )
            .add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
            .sign(signer.key, hashes.SHA256())
        )
        self.pem = self.certificate.public_bytes(PEM).decode()
        self.key_pem = self.locked(serialization.NoEncryption())

    def locked(self, lock):
        return self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, lock).decode()


AUTHORITY = Identity("authority")
SERVER, CLIENT = Identity("server", AUTHORITY), Identity("client", AUTHORITY)
STRANGER = Identity("stranger", Identity("another authority"))


def strict_server(lake, version=ssl.TLSVersion.TLSv1_3):
    files = {
        "ca.pem": AUTHORITY.pem,
        "server.pem": SERVER.pem + SERVER.key_pem,
        "client.pem": CLIENT.pem,
        "client.key": CLIENT.key_pem,
        "both.pem": CLIENT.pem + CLIENT.key_pem,
        "locked.key": CLIENT.locked(LOCK),
        "client.p12": pkcs12.serialize_key_and_certificates(b"c", CLIENT.key, CLIENT.certificate, None, LOCK),
        "stranger.pem": STRANGER.pem + STRANGER.key_pem,
    }
    for name, content in files.items():
        lake.write(name, content)
    lake.env |= {"CERT": CLIENT.pem, "KEY": CLIENT.key_pem, "PHRASE": PASSWORD}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(lake.folder / "server.pem")
    context.load_verify_locations(cadata=AUTHORITY.pem)
    context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, version
    api = Api(tls=context)
    api.handler = four_pages
    return api


FORMS = {
    "two files": {"client_cert": "client.pem", "client_key": "client.key"},
    "one file": {"client_cert": "both.pem"},
    "text": {"client_cert": "${CERT}", "client_key": "${KEY}"},
    "encrypted": {
        "client_cert": "client.pem",
        "client_key": "locked.key",
        "client_key_password": "${PHRASE}",
    },
    "PKCS 12": {"client_cert": "client.p12", "client_key_password": "${PHRASE}"},
}


@pytest.mark.parametrize("settings", FORMS.values(), ids=FORMS)
def test_certificate_is_presented_before_and_after_a_kill(lake, settings):
    run = Runs(lake)
    with strict_server(lake) as api:
        define(lake, api, ca_file="ca.pem", paginate=PAGED, **settings)
        run.killed(api, at_page(3), *SLOT)
        run(*SLOT)
    assert loaded(lake) == [1, 2, 3, 4]
    run.assert_no_secret(CLIENT.key_pem.splitlines()[2])


MISTAKES = {
    "no such file": ({"client_cert": "absent.pem"}, 2, "absent.pem"),
    "no key": ({"client_cert": "client.pem"}, 1, "client_key"),
    "another's key": ({"client_cert": "client.pem", "client_key": "stranger.pem"}, 1, "client_key"),
    "no password": ({"client_cert": "client.pem", "client_key": "locked.key"}, 1, "client_key_password"),
    "wrong password": (
        {"client_cert": "client.p12", "client_key_password": "CANARY-2"},
        1,
        "client_key_password",
    ),
}


@pytest.mark.parametrize(("settings", "status", "said"), MISTAKES.values(), ids=MISTAKES)
def test_certificate_that_cannot_be_used_is_explained(lake, settings, status, said):
    run = Runs(lake)
    with strict_server(lake) as api:
        define(lake, api, ca_file="ca.pem", paginate=PAGED, **settings)
        assert said in run(status=status)
    assert api.requests == []
    run.assert_no_secret()


@pytest.mark.parametrize("settings", [{}, {"client_cert": "stranger.pem"}], ids=["none", "a stranger's"])
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def test_servers_refusal_names_the_setting(lake, settings, version):
    with strict_server(lake, version) as api:
        # Under TLS 1.3 a reset may overtake the server's alert, and is retried.
        retry = {"attempts": 50, "backoff": "0ms"}
        define(lake, api, ca_file="ca.pem", paginate=PAGED, retry=retry, **settings)
        assert "source.http.client_cert" in lake.error("run", "items")
    assert api.requests == []
    assert_nothing_published(lake)


def test_certificate_goes_to_the_token_url_and_to_no_other_origin(lake):
    with strict_server(lake) as api, strict_server(lake) as tokens, strict_server(lake) as other:
        tokens.serve({"access_token": "CANARY-token"})
        api.serve(Reply(status=302, headers={"Location": other.url}))
        auth = {"type": "oauth2", "token_url": tokens.url, "client_id": "me", "client_secret": "${PHRASE}"}
        define(lake, api, ca_file="ca.pem", client_cert="both.pem", auth=auth)
        lake.error("run", "items")
    assert api.requests[0].headers["Authorization"] == "Bearer CANARY-token"
    assert other.requests == []
