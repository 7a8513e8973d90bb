"""Making keys and certificates. Only a cluster needs any, so only that loads cryptography."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from ssl import DER_cert_to_PEM_cert
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
    from cryptography.x509 import Name


@dataclass(frozen=True)
class Identity:
    subject: "Name"
    der: bytes
    key: "EllipticCurvePrivateKey" = field(repr=False)
    private: bytes = field(repr=False)

    @classmethod
    def create(cls, name: str, issuer: "Identity | None" = None) -> "Identity":
        """Without an issuer it signs itself, and may issue others."""
        from cryptography import x509
        from cryptography.hazmat.primitives import hashes
        from cryptography.hazmat.primitives.asymmetric import ec
        from cryptography.hazmat.primitives.serialization import (
            Encoding,
            NoEncryption,
            PrivateFormat,
        )

        key, now = ec.generate_private_key(ec.SECP384R1()), datetime.now(UTC)
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name[:64])])
        unsigned = x509.CertificateBuilder(
            issuer_name=issuer.subject if issuer else subject,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=3650),
        ).add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
        certificate = unsigned.sign(issuer.key if issuer else key, hashes.SHA384())
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        return cls(subject, certificate.public_bytes(Encoding.DER), key, private)

    @property
    def public(self) -> bytes:
        return DER_cert_to_PEM_cert(self.der).encode()
