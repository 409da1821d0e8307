"""A throwaway certificate authority, with certificates for a server on loopback and for a client."""

import subprocess

KEY_PASSWORD = "key-s3cret"


def make_certificates(folder):
    """Writes NAME.pem and NAME.key for ca, other-ca, server and client, and client-locked.key."""

    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)

    def issue(name, options):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout {name}.key"
        openssl(f"req -x509 -days 2 -subj /CN={name} {key} -out {name}.pem {options}")

    for authority in ("ca", "other-ca"):
        issue(authority, "-addext keyUsage=critical,keyCertSign")
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    issue("server", f"{signed} -addext subjectAltName=IP:127.0.0.1")
    issue("client", signed)
    openssl(f"pkey -in client.key -aes256 -passout pass:{KEY_PASSWORD} -out client-locked.key")
    return folder
