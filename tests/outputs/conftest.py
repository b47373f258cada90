import subprocess

import pytest


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    """For 127.0.0.1."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return {"cert_file": str(folder / "cert.pem"), "key_file": str(folder / "key.pem")}
