"""A private authority, and certificates that it has signed."""

import datetime
import ipaddress
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=False,
    encipher_only=False,
    decipher_only=False,
)


class Files(NamedTuple):
    authority: str
    certificate: str
    key: str


def made_in(folder, address="127.0.0.1"):
    authority_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    today = datetime.datetime.now(datetime.UTC)

    def signed(name, own_key, *extensions):
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=test authority"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=own_key.public_key(),
            serial_number=x509.random_serial_number(),
        )
        builder = builder.not_valid_before(today - datetime.timedelta(1))
        builder = builder.not_valid_after(today + datetime.timedelta(1))
        # From 3.13 on, Python refuses a certificate that lacks these.
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(own_key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
        )
        for extension in (*extensions, *identifiers):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    contents = {
        "authority": signed(
            "test authority",
            authority_key,
            x509.BasicConstraints(ca=True, path_length=None),
            _SIGNS_CERTIFICATES,
        ),
        "certificate": signed("server", key, names),
        "key": key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ),
    }
    for name, content in contents.items():
        (folder / f"{name}.pem").write_bytes(content)
    return Files(*(str(folder / f"{name}.pem") for name in contents))
