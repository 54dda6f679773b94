"""Which certificates Traverse trusts: the system's, and besides them those in SSL_CERT_FILE and SSL_CERT_DIR."""

import os
import re
import ssl
import tempfile
import threading
from functools import cache
from pathlib import Path
from typing import IO

import certifi

from traverse.errors import Misconfigured

# Debian's, Red Hat's, SUSE's and the BSDs'. A Python from conda or uv may have been built to look somewhere else.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
# OpenSSL finds a certificate in a folder by a hash of its subject.
_HASHED_NAME = "[0-9a-f]" * 8 + ".[0-9]*"
_CERTIFICATE = re.compile(rb"-----BEGIN [A-Z0-9 ]*CERTIFICATE-----[^-]+-----END [A-Z0-9 ]*CERTIFICATE-----")
# By OpenSSL's verification codes.
_REMEDIES = {
    code: remedy
    for remedy, codes in {
        "if you trust its issuer, set SSL_CERT_FILE to a PEM file with the issuer's certificate": (2, 18, 19, 20, 21),
        "check this machine's clock": (9,),
        "have it renewed, or check this machine's clock": (10,),
        "use a host name that it is for": (62, 64),
    }.items()
    for code in codes
}

_lock = threading.Lock()


def ssl_context() -> ssl.SSLContext:
    """A client's context. Raises `Misconfigured` if SSL_CERT_FILE cannot be read.

    All callers share it, because loading the certificates takes tens of milliseconds.
    """
    with _lock:
        return _context(_trusted(*_settings()))


def ca_file() -> str:
    """One bundle of all that is trusted, for a library that takes a path. It lasts as long as this process."""
    with _lock:
        files = _trusted(*_settings())
        return str(files[0]) if len(files) == 1 else _joined(files).name


def certificate_fault(error: BaseException) -> str | None:
    """What is wrong with a server's certificate and the remedy, if that is what caused `error`."""
    causes = [error]
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = getattr(cause, "verify_message", str(cause)).rstrip(".")
            remedy = _REMEDIES.get(getattr(cause, "verify_code", 0), "have the server's operator replace it")
            return f"the server's TLS certificate was refused ({reason}): {remedy}"
        linked = (cause.__cause__, cause.__context__, *cause.args)
        causes.extend(each for each in linked if isinstance(each, BaseException) and each not in causes)
    return None


def _settings() -> tuple[str, str]:
    return os.environ.get("SSL_CERT_FILE", ""), os.environ.get("SSL_CERT_DIR", "")


@cache
def _trusted(cert_file: str, cert_dirs: str) -> tuple[Path, ...]:
    """The files to trust, without any that is damaged or only repeats earlier ones."""
    built_in = ssl.get_default_verify_paths()
    bundles = [Path(name) for name in (*_SYSTEM_BUNDLES, built_in.openssl_cafile)]
    files = [path for path in bundles if _is_readable(path)] or [Path(certifi.where())]
    if cert_file:
        if problem := _problem(Path(cert_file)):
            raise Misconfigured(
                f"SSL_CERT_FILE names {cert_file}, which cannot be read ({problem}): "
                "set it to a PEM file of certificates, or unset it"
            )
        files.append(Path(cert_file))
    files += _files_in(built_in.openssl_capath, _HASHED_NAME)
    for folder in filter(None, cert_dirs.split(os.pathsep)):
        files += _files_in(folder, _HASHED_NAME, "*.pem", "*.crt")
    kept = []
    known: set[bytes] = set()
    for path in files:
        certificates = set(_CERTIFICATE.findall(path.read_bytes()))
        if certificates - known and not _problem(path):
            kept.append(path.absolute())
            known |= certificates
    return tuple(kept) or (Path(certifi.where()),)


def _files_in(folder: str, *patterns: str) -> list[Path]:
    if not os.access(folder, os.R_OK | os.X_OK):
        return []
    return sorted(path for pattern in patterns for path in Path(folder).glob(pattern) if _is_readable(path))


def _is_readable(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()


def _problem(path: Path) -> str | None:
    """Why OpenSSL cannot load a file."""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError as error:
        return "not certificates in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
    return None


@cache
def _context(files: tuple[Path, ...]) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=files[0])
    context.set_alpn_protocols(["http/1.1"])
    for path in files[1:]:
        context.load_verify_locations(path)
    return context


@cache
def _joined(files: tuple[Path, ...]) -> IO[bytes]:
    bundle = tempfile.NamedTemporaryFile(prefix="traverse-ca-", suffix=".pem")  # noqa: SIM115
    # Only the certificates: a file may also hold a private key.
    bundle.writelines(found + b"\n" for path in files for found in _CERTIFICATE.findall(path.read_bytes()))
    bundle.flush()
    return bundle
