import shutil
import ssl
import subprocess

import pytest

from tests.fetch.helpers import fetch
from tests.support.site import Site
from traverse import http

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="making a certificate needs openssl")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """An HTTPS site whose certificate is trusted, and names only `localhost`."""
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    options = ["-addext", "subjectAltName=DNS:localhost", "-out", cert, "-keyout", key]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    http._new_ssl_context.cache_clear()
    with Site({"/": "private"}, tls=context) as site:
        yield site
    http._new_ssl_context.cache_clear()


def test_a_certificate_is_checked_against_the_name_and_not_the_address_connected_to(site):
    assert fetch(f"https://localhost:{site.port}/").snapshot.body == "private"
    assert len({hit.client_port for hit in site.hits}) == 1
    assert "CERTIFICATE_VERIFY_FAILED" in fetch(site.url).error.message
